// Who holds what: pools, chunks, leases, names and quotas. It does no I/O and takes no lock.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <weft/error.hpp>

#include "control/service/composer.hpp"

namespace weft::control {

/// What each other tenant may do with a named region.
using Grants = std::map<std::string, base::Rights>;

/// A figure for each kind of region.
template <class T>
struct ByKind {
  T memory{};
  T persistent{};
  T block{};

  T& of(bool is_persistent, bool is_block) noexcept {
    return is_block ? block : is_persistent ? persistent : memory;
  }
  T& of(const Pool& pool) noexcept { return of(pool.persistent, pool.block); }
};

using Quota = ByKind<std::optional<std::uint64_t>>;

/// What a tenant holds, and may hold.
struct Charge {
  Quota quota{};
  ByKind<std::uint64_t> used_bytes{};
  ByKind<std::uint64_t> set_aside_bytes{};
  std::size_t names = 0;
  std::size_t chunks = 0;
};

/// A piece of a pool.
struct Chunk {
  enum class State {
    reserved,  ///< charged and named, and not to be made until its manifest is applied
    pending,   ///< charged and named, but not yet made
    live,
    ended,  ///< nameless and without leases, but charged until its server has it back
  };

  std::string id{};
  std::string pool{};
  std::string tenant{};
  std::string name{};
  std::uint64_t size_bytes = 0;
  std::optional<unsigned> node{};
  bool keep = false;
  State state = State::pending;
  std::set<std::string> leases{};
  std::string request{};  ///< that made it, if it was learnt of from its agent's label
  Grants grants{};
  /// Made for a manifest that is not yet whole. It is stored as ended, so that it is erased after any crash.
  bool tentative = false;
  bool uncleared = false;  ///< it is in another vendor's pool, and no holder has written zeros over it yet
  bool mappable = false;   ///< it was asked for as such, and so is never moved

  // Each further copy of a region is a chunk of its own, with no name and no leases: a *follower*.
  unsigned copies = 1;  ///< that it should have
  std::uint64_t epoch = 1;
  std::uint64_t copies_lost = 0;
  std::set<std::string> followers{};
  bool ordered = false;  ///< its server sees every write
  bool settled = true;   ///< its server knows these, and so holders may be sent there

  // Of a follower.
  std::string primary{};
  bool whole = false;  ///< it has every completed write, and so may take its primary's place
  bool broken = false;
  std::uint64_t copied_bytes = 0;

  bool allows(const std::string& holder, base::Rights rights = base::Rights::read) const {
    const auto grant = grants.find(holder);
    return holder == tenant ||
           (grant != grants.end() && (rights == base::Rights::read || grant->second == rights));
  }
};

/// A kept chunk of a persistent pool whose agent has left. It comes back with the agent.
struct Absentee {
  std::string pool;
  std::string name;  ///< stays taken meanwhile; empty if the chunk was released, and has yet to be erased
  std::string tenant;
  Grants grants;
};

/// How long a request that only set-aside memory could serve waits for it. A holder's release can
/// overtake the news that it has unmapped.
inline constexpr std::chrono::seconds set_aside_patience{1};

class Ledger {
 public:
  explicit Ledger(const base::DaemonConfig& limits) : limits_(limits) {}

  Pools& pools() noexcept { return pools_; }
  const Pools& pools() const noexcept { return pools_; }
  const std::map<std::string, Chunk>& chunks() const noexcept { return chunks_; }

  /// Checks the demand, chooses a pool, and charges a pending chunk to it and to the tenant.
  Chunk& reserve(const Demand& demand);
  /// Whether a demand that `reserve` refused with this code may pass once agents and holders catch up.
  bool worth_waiting(const Demand& demand, Errc refusal) const;
  std::vector<PoolVerdict> explain(const Demand& demand) const {
    return control::explain(pools_, demand, limits_.policy);
  }
  /// Charges a pending follower of the region, whatever its tenant's quota.
  Chunk& reserve_follower(Chunk& region, const Demand& demand);
  /// The follower takes the region's place with its name and its leases, and the region follows it.
  void swap_roles(Chunk& region, Chunk& follower);
  /// Charges a chunk that exists already, whatever the limits. Its pool must be known.
  Chunk& adopt(Chunk chunk);

  Chunk* find(const std::string& id) noexcept;
  /// Each tenant has names of its own.
  Chunk* find_name(const std::string& tenant, const std::string& name);
  /// The tenant's live chunk of that name, or else one that OWNER/NAME has been granted to it. Throws.
  Chunk& named(const std::string& tenant, const std::string& name);

  /// Frees the name, drops the leases and sets the memory aside.
  void end(Chunk& chunk);
  /// Gives the memory back to its pool and tenant. An unknown chunk is ignored.
  void forget(const std::string& id);

  const std::map<std::string, Absentee>& absentees() const noexcept { return absentees_; }
  void add_absentee(const std::string& id, Absentee absentee);
  void drop_absentee(const std::string& id);
  /// By a chunk in any state, or by an absentee.
  bool is_taken(const std::string& tenant, const std::string& name) const;

  /// Of the stripes that stand for the name, as `named` would find them, whether or not all are there.
  base::Striping striping_of(const std::string& tenant, const std::string& name) const;

  /// Its quota has the configured default in place of what is not set.
  Charge charge_of(const std::string& tenant) const;
  void set_quota(const std::string& tenant, const Quota& quota) { charges_[tenant].quota = quota; }

 private:
  /// Throws if the name is an absentee's.
  void check_present(const std::string& tenant, const std::string& name, Errc code) const;
  void check_name(const std::string& tenant, const std::string& name) const;
  /// A pool that has the kind and the granule of any that the demand may get.
  Pool likely_pool(const Demand& demand) const;
  static void check_copies(const LeaseRequest& request);
  void check_quota(const Demand& demand, const Pool& pool) const;

  base::DaemonConfig limits_;
  Pools pools_;
  std::map<std::string, Chunk> chunks_;
  std::unordered_map<std::string, Chunk*> names_;  ///< by TENANT/NAME
  std::map<std::string, Absentee> absentees_;
  std::unordered_map<std::string, std::string> absent_names_;  ///< each one's id
  std::unordered_map<std::string, Charge> charges_;
};

}  // namespace weft::control
