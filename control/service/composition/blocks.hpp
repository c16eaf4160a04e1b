// Resource blocks, and the systems that are composed of them.
#pragma once

#include "control/service/access/tenants.hpp"
#include "control/service/foreign/catalogue.hpp"
#include "control/service/web/tasks.hpp"

namespace weft::control {

/// The parts of the service that composition works with.
struct Workshop {
  Loop& loop;
  Journal& journal;
  Chronicle& chronicle;
  const Atlas& atlas;
  const Catalogue& catalogue;
  Works& works;
  Estate& estate;
  const Tenants& tenants;
  Tasks& tasks;
};

/// What makes a system a job's: it lasts while it is renewed, and has a token of its own.
struct JobTerms {
  std::string account{};  ///< that composed it; empty unless the system is a job's
  std::string token_digest{};
  std::set<std::string> hosts{};  ///< that it runs on, in lower case
  bool keeps_scratch = false;     ///< whether its scratch outlasts it

  bool operator==(const JobTerms&) const = default;
  explicit operator bool() const noexcept { return !account.empty(); }
};

/// A composed system.
struct Assembly {
  std::string tenant{};
  std::string name{};
  std::string host{};                            ///< the block of an agent's ComputerSystem, if it has one
  std::map<std::string, std::string> devices{};  ///< by block, the zone that joins each to the host
  std::set<std::string> regions{};               ///< chunks, some of which may have been released since
  std::set<std::string> own_regions{};           ///< those that were made for it, and go with it
  JobTerms job{};

  bool operator==(const Assembly&) const = default;
  bool has(const std::string& block) const { return block == host || devices.contains(block); }
};

/// A block is a pool, a kept region, or another vendor's device or host. It is known by its Id.
class Blocks {
 public:
  /// What keeps a device or a host for a manifest.
  struct Claim {
    std::string tenant;
    std::string reservation;  ///< empty while it is being applied
  };

  explicit Blocks(const Workshop& shop) noexcept : shop_(shop) {}

  /// Zones that no system has were made for a manifest that was never whole, and are deleted.
  void load(Store& store);

  static std::string of_pool(const std::string& name) { return "Pools." + name; }
  static std::string of_region(const std::string& chunk) { return "Regions." + chunk; }
  static std::string of_hardware(const std::string& path);
  static std::string path_of(const std::string& block) { return uri::child(uri::blocks, block); }
  /// The same for the same name, so that a preview can give it.
  static std::string system_id(const std::string& tenant, const std::string& name);

  // Each is null or empty unless the block is of that kind.
  const Pool* pool(const std::string& block) const;
  Chunk* region(const std::string& block) const;
  const Device* device(const std::string& block) const;
  std::string host(const std::string& block) const;
  /// The paths of the agents' systems.
  std::vector<std::string> hosts() const { return shop_.atlas.members(uri::systems); }

  const std::map<std::string, Assembly>& assemblies() const noexcept { return assemblies_; }
  /// The Id of the system that has this device or host, or empty.
  std::string user_of(const std::string& block) const;
  /// Whether a zone of its last system has yet to be deleted.
  bool is_leaving(const std::string& block) const;
  /// None removes it.
  void put(const std::string& id, const std::optional<Assembly>& assembly);

  /// The Id of the job's system that has this token, or empty.
  std::string job_with(const std::string& token_digest) const;

  std::map<std::string, Claim> claims;
  /// Carries out what follows from the systems' hosts, and then runs `done`.
  std::function<void(const Loop::Task& done)> settle_hosts;

  /// `state` is "Free", "Active", or empty for both.
  std::vector<std::string> list(const Principal& who, std::string_view state) const;
  Json show(const std::string& block, const Principal& who) const;
  Json show_system(const std::string& id, const Assembly& assembly) const;

 private:
  Json show(const Pool& pool) const;
  Json show(const Chunk& chunk) const;
  Json show_hardware(const std::string& block, const std::string& resource, const char* type,
                     const Principal& who) const;

  Workshop shop_;
  std::map<std::string, Assembly> assemblies_;
  std::map<std::string, std::string> jobs_by_token_;
};

/// "memory", "persistent" or "block".
const char* kind_of(const Pool& pool) noexcept;

}  // namespace weft::control
