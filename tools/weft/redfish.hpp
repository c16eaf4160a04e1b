// A command's line to the service.
#pragma once

#include <nlohmann/json.hpp>

#include "control/redfish/json.hpp"
#include "control/redfish/routes.hpp"
#include "tools/weft/administration.hpp"

namespace weft::cli {

using control::Fields;
using control::Json;
namespace uri = control::uri;

/// Its calls throw the service's refusal.
class Redfish {
 public:
  explicit Redfish(const Context& context) : Redfish(context.service_config()) {}
  Redfish(control::Origin origin, std::chrono::nanoseconds timeout)
      : origin_(std::move(origin)), timeout_(timeout) {}

  const control::Origin& origin() const noexcept { return origin_; }
  std::chrono::nanoseconds timeout() const noexcept { return timeout_; }

  /// It waits for a task's end.
  control::Answer exchange(const control::Call& call);
  /// An empty object if the answer has no body.
  Json send(const std::string& method, const std::string& path, const Json& body = {});
  Json get(const std::string& path) { return send("GET", path); }
  /// The resources themselves, of all pages.
  std::vector<Json> members(const std::string& collection);

 private:
  explicit Redfish(const base::Config& config) : Redfish(control::service_origin(config), config.timeout) {}

  control::Origin origin_;
  std::chrono::nanoseconds timeout_;
  control::Caller caller_;
};

/// The URI of a member that a user has named. Throws unless the name can stand in one.
std::string member_named(const char* collection, const std::string& name);

/// From stdin or, unseen, from the terminal. A new one is asked for twice.
std::string read_password(const Login& login, bool is_new);

}  // namespace weft::cli
