// Who makes a request, and what that allows.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace weft::control {

/// The tenant of those who run the service. It cannot be removed.
inline constexpr const char* site_tenant = "admin";

/// Redfish's five, and one for registering as an agent.
enum Privilege : unsigned {
  no_privilege = 0,
  login = 1U << 0,
  configure_self = 1U << 1,
  configure_components = 1U << 2,
  configure_manager = 1U << 3,
  configure_users = 1U << 4,
  enrol = 1U << 5,
};

struct Role {
  std::string_view name;
  unsigned privileges;
};

inline constexpr std::array<Role, 4> roles{{
    {"Administrator",
     login | configure_self | configure_components | configure_manager | configure_users | enrol},
    {"Agent", login | configure_self | enrol},
    {"Operator", login | configure_self | configure_components},
    {"ReadOnly", login | configure_self},
}};

/// What a route demands.
struct Need {
  Privilege privilege = login;
  bool site = false;  ///< whether it concerns all tenants, and so is only for the site's accounts
};

struct Principal {
  std::string account{};  ///< empty if there is no login
  std::string tenant{};
  unsigned privileges = no_privilege;
  std::string session{};
  std::string
      job{};  ///< if set, it reaches only that job's regions, and only by routes that are open to jobs

  /// What its leases' requests begin with.
  std::string request_prefix() const { return tenant + '/' + (job.empty() ? "" : job + ':'); }

  bool meets(Need need) const noexcept {
    return (privileges & need.privilege) == need.privilege && (!need.site || tenant == site_tenant);
  }
  /// The site's administrators see and may end every tenant's regions, but get no descriptor of them.
  bool oversees() const noexcept { return meets({configure_manager, true}); }
  bool sees(const std::string& owner) const noexcept { return owner == tenant || oversees(); }
};

}  // namespace weft::control
