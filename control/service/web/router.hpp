// The table of routes, and the rules that hold for all of them: privileges, methods and ETags.
#pragma once

#include <nlohmann/json.hpp>

#include "control/redfish/protocol.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"
#include "control/service/access/principal.hpp"

namespace weft::control {

/// Who asks about which path.
struct Look {
  std::string path;
  Principal who;
  std::string id{};  ///< what stands for the pattern's last `*`
};

struct Visit : Look {
  Request request;
  Reply reply;

  const Look& look() const noexcept { return *this; }
  Json body() const { return body_of(request); }
};

/// What is at a path. With a null body, nothing is, or nothing that this caller may know of.
struct View {        // NOLINT(bugprone-exception-escape): moving a Json does not throw
  View() = default;  // NOLINT(bugprone-exception-escape): nor does a null one
  View(Json resource) noexcept : body(std::move(resource)) {}
  /// A collection of a type such as "FabricCollection". Its members are linked only once they are paged.
  View(const std::string& path, std::string_view type, std::vector<std::string> paths)
      : body(collection(path, type, {})), members(std::move(paths)) {}

  Json body;
  std::optional<std::vector<std::string>> members;
};

/// The collection of those entries of a map, by Id, that `shown` accepts.
template <class Map, class Shown>
View collection_of(const Look& look, std::string_view type, const Map& entries, const Shown& shown) {
  std::vector<std::string> paths;
  for (const auto& [id, entry] : entries) {
    if (shown(entry)) paths.push_back(uri::child(look.path, id));
  }
  return {look.path, type, std::move(paths)};
}

class Router {
 public:
  using Show = std::function<View(const Look&)>;
  using Handle = std::function<void(const Visit&)>;

  struct Route {
    std::string method;
    /// `*` stands for one segment, and a last `**` for any number.
    std::string pattern;
    Need need{};
    Handle handle{};
    /// If set, the route is there only for the paths that this accepts.
    std::function<bool(const Look&)> applies{};
    /// A route that `reads` changes nothing that lasts, and so is not audited. The entry of one that `leases`
    /// waits for the next commit, where any other's is stored before the reply.
    enum class Effect { changes, leases, reads } effect = Effect::changes;
    const char* served_type = "application/json";
    Show show{};
    bool for_jobs = false;
  };

  /// GET and HEAD. The first whose pattern matches is asked.
  void show(std::string pattern, Show show, Need need = {});
  void add(Route route) { routes_.push_back(std::move(route)); }
  /// Lets a job's token use the route that was added last, whose handler must then keep it to what is the
  /// job's.
  void open_to_jobs() { routes_.back().for_jobs = true; }

  const std::vector<Route>& routes() const noexcept { return routes_; }
  View view(const std::string& path, const Principal& who) const;
  /// Null if the path has no route with this method.
  const Route* find(std::string_view method, Look& look) const;
  /// `route` is what `find` gave.
  void serve(const Route* route, const Visit& visit) const;

 private:
  std::string methods_at(Look look, bool shown) const;
  void get(const Route& route, const Visit& visit) const;
  void check_precondition(const Visit& visit) const;

  std::vector<Route> routes_;
};

[[noreturn]] void refuse_privilege(Need need);
[[noreturn]] void refuse_job();

/// Adds @odata.etag.
Json tagged(Json resource);
/// 201.
Response creation(Json resource);

}  // namespace weft::control
