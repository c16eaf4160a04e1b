// Calling a service as a Redfish client does.
#pragma once

#include <nlohmann/json.hpp>

#include "control/redfish/json.hpp"
#include "control/redfish/routes.hpp"
#include "tests/control/rig.hpp"

namespace weft::control {

struct Said : Answer {
  Json json;  ///< null unless the body is JSON
  std::string location = header("location");
  std::string token = header("x-auth-token");

  /// What is at a path such as "/Status/State", or null.
  Json at(const std::string& pointer) const;
};

inline std::ostream& operator<<(std::ostream& stream, const Said& said) {
  return stream << said.status << ' ' << said.body;
}

/// A refusal with this status, whose body has each of the phrases.
testing::AssertionResult refused(const Said& said, int status, const std::vector<std::string>& phrases = {});

class Web {
 public:
  /// Without a token, it has no login.
  explicit Web(base::Config config);

  const base::Config& config() const noexcept { return config_; }
  Origin& origin() noexcept { return origin_; }
  std::unique_ptr<Client> client(LeaseListener listener = {}) const {
    return connect_to_service(config_, std::move(listener));
  }

  Said call(Call call) const;
  /// It waits for a task.
  Said send(const std::string& method, const std::string& path, const Json& body = {}) const;
  Said get(const std::string& path) const { return send("GET", path); }
  Said act(const char* action, const Json& body) const {
    return send("POST", uri::action(uri::composition, action), body);
  }
  Said compose(const char* type, const std::vector<Json>& stanzas) const;

  // Each of these throws unless it succeeds.
  /// Returns the new resource's URI.
  std::string create(const std::string& collection, const Json& body) const;
  std::vector<std::string> members(const std::string& collection) const;
  /// A new account with a token, in a tenant that is made if need be.
  Web as(const std::string& account, const std::string& tenant, const std::string& role = "Operator") const;
  Web with_token(const std::string& token) const {
    base::Config other = config_;
    other.token = token;
    return Web(other);
  }

 private:
  base::Config config_;
  Origin origin_;
  std::shared_ptr<Caller> caller_ = std::make_shared<Caller>();
};

Json stanza(const char* type, const std::string& id, Json request);
/// One that composes a region. `more` goes under Oem.Weft.
Json region_stanza(const std::string& name, const std::string& size, const Json& more = Json::object());
/// One that composes a system of the blocks with these Ids.
Json system_stanza(const std::string& name, const std::vector<std::string>& blocks);

/// One that composes a job with this token. `terms` goes under Oem.Weft.Job.
Json job_stanza(const std::string& name, const std::string& token, Json terms);

/// The names of the regions that a client can list, in order.
std::vector<std::string> region_names(Client& client);

}  // namespace weft::control
