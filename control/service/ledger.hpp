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

/// A piece of a pool.
struct Chunk {
  enum class State {
    pending,  ///< charged and named, but not yet made
    live,
    ended,  ///< nameless and without leases, but charged until its server has it back
  };

  std::string id{};
  std::string pool{};
  std::string account{};
  std::string name{};
  std::uint64_t size_bytes = 0;
  std::optional<unsigned> node{};
  bool keep = false;
  State state = State::pending;
  std::set<std::string> leases{};
  std::string request{};  ///< that made it, if it was learnt of from its agent's label
};

/// A kept chunk of a persistent pool whose agent has left. It comes back with the agent.
struct Absentee {
  std::string pool;
  std::string name;  ///< stays taken meanwhile; empty if the chunk was released, and has yet to be erased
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

  /// Checks the demand, chooses a pool, and charges a pending chunk to it and to the account.
  Chunk& reserve(const Demand& demand);
  /// Whether a demand that `reserve` refused with this code may pass once agents and holders catch up.
  bool worth_waiting(const Demand& demand, Errc refusal) const;
  /// Charges a chunk that exists already, whatever the limits. Its pool must be known.
  Chunk& adopt(Chunk chunk);

  Chunk* find(const std::string& id) noexcept;
  Chunk* find_name(const std::string& name) noexcept;
  /// The live chunk of that name. Throws.
  Chunk& named(const std::string& name);

  /// Frees the name, drops the leases and sets the memory aside.
  void end(Chunk& chunk);
  /// Gives the memory back to its pool and account. An unknown chunk is ignored.
  void forget(const std::string& id);

  const std::map<std::string, Absentee>& absentees() const noexcept { return absentees_; }
  void add_absentee(const std::string& id, Absentee absentee);
  void drop_absentee(const std::string& id);
  /// By a chunk in any state, or by an absentee.
  bool is_taken(const std::string& name) const {
    return names_.contains(name) || absent_names_.contains(name);
  }

 private:
  /// Throws if the name is an absentee's.
  void check_present(const std::string& name, Errc code) const;
  struct Charge {
    std::uint64_t used_bytes = 0;
    std::uint64_t set_aside_bytes = 0;
  };

  void check_name(const std::string& name) const;
  Charge charge_of(const std::string& account) const;
  bool within_quota(std::uint64_t used_bytes, const Demand& demand) const;

  base::DaemonConfig limits_;
  Pools pools_;
  std::map<std::string, Chunk> chunks_;
  std::unordered_map<std::string, Chunk*> names_;
  std::map<std::string, Absentee> absentees_;
  std::unordered_map<std::string, std::string> absent_names_;  ///< each one's pool
  std::unordered_map<std::string, Charge> charges_;
};

}  // namespace weft::control
