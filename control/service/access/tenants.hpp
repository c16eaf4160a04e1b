// Tenants and their quotas.
#pragma once

#include "control/service/ledger.hpp"
#include "control/service/store.hpp"
#include "control/service/web/router.hpp"

namespace weft::control {

class Tenants {
 public:
  static constexpr std::size_t max_tenants = 4096;

  Tenants(Store& store, Journal& journal, Ledger& ledger, Router& router);

  const std::map<std::string, Quota>& all() const noexcept { return tenants_; }
  /// Throws if there is none of that name.
  void require(const std::string& name) const;
  /// The same for one that a region of `owner` is to be granted to.
  void require_grantee(const std::string& owner, const std::string& name) const;

  /// Each names what the tenant still has, if anything, such as "accounts". Such a tenant cannot be removed.
  std::vector<std::function<const char*(const std::string& tenant)>> claims;
  /// Each runs as one is removed, so that a later one of the same name inherits nothing.
  std::vector<std::function<void(const std::string& tenant)>> on_removal;
  /// Its key on InfiniBand, if it has one.
  std::function<std::optional<std::uint16_t>(const std::string& tenant)> partition_of;

 private:
  Json show(const std::string& name) const;
  void create(const Visit& visit);
  void remove(const Visit& visit);
  void save(const std::string& name, const Quota& quota);

  Journal& journal_;
  Ledger& ledger_;
  std::map<std::string, Quota> tenants_;
};

}  // namespace weft::control
