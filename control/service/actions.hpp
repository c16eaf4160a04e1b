// The Oem.Weft actions of the CompositionService, which is what weft's own clients call.
#pragma once

#include "control/service/access/tenants.hpp"
#include "control/service/broker.hpp"
#include "control/service/tree.hpp"

namespace weft::control {

class Actions {
 public:
  Actions(Journal& journal, Estate& estate, Broker& broker, const Tree& tree, const Tenants& tenants,
          Router& router);

 private:
  void acquire(const Visit& visit, const Fields& body);
  void attach(const Visit& visit, const Fields& body);
  void describe(const Visit& visit, const Fields& body);
  void confirm_cleared(const Visit& visit, const Fields& body);
  void renew(const Visit& visit, const Fields& body);
  void explain(const Visit& visit, const Fields& body);
  void find(const Visit& visit, const Fields& body);
  void find_stripes(const Visit& visit, const Fields& body);
  void list_pools(const Visit& visit, const Fields& body);
  void list_chunks(const Visit& visit, const Fields& body);
  void grant(const Visit& visit, const Fields& body);
  void revoke(const Visit& visit, const Fields& body);

  void share(const Visit& visit, const Fields& body, std::optional<base::Rights> rights);
  /// Throws.
  Chunk& own_region(const std::string& tenant, const std::string& name);
  /// Null unless it is granted, and to the caller's own tenant.
  Holding* own_lease(const Principal& who, const std::string& id);
  Broker::Done answer(const Reply& reply, bool creates) const;

  Journal& journal_;
  Estate& estate_;
  Broker& broker_;
  const Tree& tree_;
  const Tenants& tenants_;
};

}  // namespace weft::control
