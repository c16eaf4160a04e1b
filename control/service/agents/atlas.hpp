// One tree of all the agents' trees: who owns what, what is renamed, and what is merged. No I/O.
#pragma once

#include "control/service/agents/source.hpp"
#include "control/service/web/router.hpp"

namespace weft::control {

/// A path is the service's unless it is called `theirs`.
class Atlas {
 public:
  std::map<std::string, Source>& sources() noexcept { return sources_; }
  const std::map<std::string, Source>& sources() const noexcept { return sources_; }
  Source* find(const std::string& id);

  /// Gives the source these resources in place of its others. One whose URI another source has is renamed,
  /// for good.
  void replace(Source& source, Resources resources);
  void remove(const std::string& id);

  static std::string ours(const Source& source, const std::string& theirs);
  static std::string theirs(const Source& source, const std::string& path);
  /// With each link passed through `translate`.
  static Json relinked(Json value, const std::function<std::string(const std::string&)>& translate);

  /// Its ManagingAgent, or null.
  const Source* owner(const std::string& path) const;
  /// As its agent gave it, but with the service's links. Null if there is none.
  Json read(const std::string& path) const;
  /// The other vendors' resources of a type.
  std::vector<std::string> of_type(std::string_view type) const;
  /// Of a collection, as far as agents know them.
  std::vector<std::string> members(const std::string& path) const;
  /// "Endpoint" for a collection of those. Empty unless it is a collection.
  std::string member_type(const std::string& path) const;
  /// Those of the types that have no shape, for $metadata.
  std::set<std::string> unshaped_namespaces() const;

  View view(const std::string& path) const;

  /// Paths that a source lacks for now, but has regions at. Another's resource is renamed rather than take
  /// their place.
  std::map<std::string, std::string> reserved;

 private:
  struct Claim {
    const Source* source;
    const Json* body;
  };

  void withdraw(const Source& source);
  void place(Source& source, const std::string& theirs, const Json& body);
  bool exists(const std::string& path) const;
  void pair_port(const std::string& path, Json& port) const;
  Json show(const std::string& path) const;

  std::map<std::string, Source> sources_;
  /// The first is the manager's. Only a collection or a merged fabric has more.
  std::map<std::string, std::vector<Claim>> claims_;
  std::set<std::string> boundary_ports_;
};

}  // namespace weft::control
