// Ways to call a running fabric.
#pragma once

#include "control/redfish/routes.hpp"
#include "tests/control/vendor.hpp"
#include "tests/support/fabric.hpp"

namespace weft::control {

using namespace std::chrono_literals;
using test::eventually;

/// With these, a busy machine never makes a service take an agent for dead.
inline test::FabricOptions patient(const std::string& lease_term = "120s") {
  return {.lease_term = lease_term, .config = sunfish_toml, .environment = {{"WEFT_TIMEOUT", "60s"}}};
}

/// `system` is what other vendors call this host.
inline base::Config config_for(const test::Fabric& fabric, const std::string& system = {}) {
  base::Config config{.service = fabric.url(),
                      .ca_file = fabric.ca_file(),
                      .token = fabric.token(),
                      .timeout = test::patience};
  config.foreign.system = system;
  return config;
}

inline std::unique_ptr<Client> connect(const test::Fabric& fabric, LeaseListener listener = {}) {
  return connect_to_service(config_for(fabric), std::move(listener));
}

/// One request, never repeated.
inline Answer call_once(const test::Fabric& fabric, const std::string& method, const std::string& path,
                        const std::string& body = {}) {
  return Caller().wait(service_origin(config_for(fabric)), {method, path, body, test::patience});
}

inline Answer act_once(const test::Fabric& fabric, const char* action, const std::string& body) {
  return call_once(fabric, "POST", uri::action(uri::composition, action), body);
}

inline PoolInfo pool_named(Client& client, const std::string& name) {
  for (const PoolInfo& pool : client.pools()) {
    if (pool.name == name) return pool;
  }
  throw std::runtime_error("there is no pool named " + name);
}

}  // namespace weft::control
