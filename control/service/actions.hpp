// The Oem.Weft actions of the CompositionService, which is what weft's own clients call.
#pragma once

#include "control/service/broker.hpp"
#include "control/service/tree.hpp"

namespace weft::control {

class Actions {
 public:
  Actions(Estate& estate, Broker& broker, const Tree& tree) noexcept
      : estate_(estate), broker_(broker), tree_(tree) {}

  static std::vector<std::string> names();

  /// False if no action has this path.
  bool run(const std::string& path, const std::string& account, const Request& request, const Reply& reply);

 private:
  struct Invocation {
    const std::string& account;
    Fields body;
    const Reply& reply;

    std::string request() const { return account + "/" + body.identifier("RequestId"); }
  };
  static const std::map<std::string, void (Actions::*)(const Invocation&)>& table();

  void acquire(const Invocation& call);
  void attach(const Invocation& call);
  void describe(const Invocation& call);
  void renew(const Invocation& call);
  void find(const Invocation& call);
  void list_pools(const Invocation& call);
  void list_chunks(const Invocation& call);
  Broker::Done answer(const Reply& reply, bool creates) const;

  Estate& estate_;
  Broker& broker_;
  const Tree& tree_;
};

}  // namespace weft::control
