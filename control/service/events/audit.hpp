// The audit log: who asked for what change, and with what result.
#pragma once

#include <deque>

#include "control/service/events/messages.hpp"
#include "control/service/store.hpp"
#include "control/service/web/router.hpp"

namespace weft::control {

class Audit {
 public:
  static constexpr std::size_t capacity = 65536;

  Audit(Store& store, Journal& journal, Router& router);

  /// It is stored with the next commit.
  void note(const Principal& who, const std::string& address, const Message& message,
            std::vector<std::string> arguments);
  void note_request(const Principal& who, const Request& request, const Response& response);
  /// From now on only the site's administrators see the tenant's entries.
  void disown(const std::string& tenant);

 private:
  struct Entry {
    const Message* message;
    std::vector<std::string> arguments;
    std::string account;
    std::string tenant;
    std::string address;
    std::string time;
  };

  void drop_one();
  void save(const std::string& id, const Entry& entry);
  static Json show(const Look& look, const Entry& entry);

  Journal& journal_;
  std::map<std::string, Entry> entries_;  // whose ids sort by age
  std::map<std::string, std::deque<std::string>> by_tenant_;
};

}  // namespace weft::control
