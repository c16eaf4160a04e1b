// What the soak and its clients tell each other. It is a mapped file, so it needs no network and outlasts a
// kill.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "tests/soak/cast.hpp"

namespace weft::soak {

using Count = std::atomic<std::uint64_t>;

/// A kind of fault that excuses the loss of a lease.
class Spell {
 public:
  void begin() noexcept { ++edges_; }
  void end() noexcept { ++edges_; }

  std::uint64_t mark() const noexcept { return edges_; }
  /// Whether it has held at any moment since `mark` was taken.
  bool has_held_since(std::uint64_t mark) const noexcept { return mark % 2 != 0 || edges_ != mark; }

 private:
  Count edges_;
};

enum Work : unsigned { put, get, layout, chain, atomic, persist, mirror, heap, lease, work_count };
inline constexpr std::array<std::string_view, work_count> work_names{
    "puts", "gets", "layouts", "chains", "atomics", "persists", "mirrored", "heaps", "leases"};

enum Way : unsigned { mapped, fabric, verbs, nvme, way_count };
inline constexpr std::array<std::string_view, way_count> way_names{"mapped", "fabric", "verbs", "nvme"};

/// All zeros at first.
struct Board {
  struct Tally {
    std::array<Count, work_count> checked;
    Count bytes;  ///< that were read and compared
    Count not_applied, unknown;
    Count lost;  ///< leases
  };

  struct Worker {
    Count rounds;                ///< that ran without a failure, and were checked
    Count rested;                ///< the last shift after which it has let go of everything
    std::array<char, 400> news;  ///< its job and its last failure, for when it is stuck
  };

  struct Client {
    Spell absence;  ///< it is frozen or cut off for longer than a lease's term
    Count life;     ///< how often it has been killed
    Count worker_count;
    std::array<Worker, 12> workers;
  };

  /// Of one of the `commons`.
  struct Common {
    Count begun, refused, done;                   ///< increments of its counter
    std::array<Count, 1 << 14> drawn;             ///< the recent results of those, each plus 1
    std::array<Count, clients.size()> published;  ///< the number of each client's last whole record
  };

  /// What starts anew with each shift.
  struct Shared {
    std::array<Common, commons.size()> common;
    std::array<Count, clients.size()> transactions;  ///< that each client's persistent heap has committed
  };

  Count shift;             ///< odd while the clients are to work
  Count longest_pause_ms;  ///< of a worker
  std::array<Spell, host_count> death;
  std::array<Client, clients.size()> client;
  std::array<Tally, way_count> tally;
  Shared shared;
};

/// Makes the file if there is none. It stays mapped.
Board& map_board(const std::string& file);

}  // namespace weft::soak
