// One thread's work at a point of a sweep.
#pragma once

#include <functional>
#include <memory>
#include <vector>
#include <weft/runtime.hpp>

#include "bench/harness/patience.hpp"
#include "bench/sweep/point.hpp"

namespace weft::bench::sweep {

/// Every operation has ended when a call returns. All throw if one fails.
class Task {
 public:
  virtual ~Task() = default;

  /// Does so many operations, and returns the time that they took.
  virtual Clock::duration run(std::size_t count) = 0;
  /// The same, and appends the time of each.
  virtual void sample(std::size_t count, std::vector<double>& times_ns) = 0;
  /// Whether the memory holds what it should. It is asked once, when no thread works any longer.
  virtual bool right() = 0;
};

/// A task, and what its figures count towards.
struct Role {
  std::unique_ptr<Task> task;
  std::uint64_t bytes = 0;  ///< that each operation moves
  bool timed = true;        ///< its times are reported
  bool counted = true;      ///< its rates are
};

/// Who works at one point. Each role is made on its own thread, so that tiers are ranked from there.
struct Cast {
  std::size_t threads;
  std::function<Role(std::size_t thread)> role;
};

/// Where the work is done.
struct Stage {
  const Runtime* runtime;
  Place place;
  Request request;  ///< for that place, and for the pool and kind of memory that were found there

  Region acquire_exactly(std::uint64_t size) const;
  /// At least so large, and in whole huge pages, so that every size has the same pages.
  Region acquire(std::uint64_t size) const;
  Queue queue(std::uint64_t depth) const {
    return runtime->queue({.depth = static_cast<std::uint32_t>(depth)});
  }
};

// The operations are `get`, `put`, `random-get` and `random-put`.
Cast transfers(const Stage& stage, const Point& point);
/// `extra` is the blocks of a layout.
Cast strided_transfers(const Stage& stage, const Point& point);
/// One more thread chases pointers, and `extra` is the percentage of their time that the others transfer.
Cast loaded_chase(const Stage& stage, const Point& point);

/// `size` is the working set.
Cast chases(const Stage& stage, const Point& point);
/// `extra` is the offsets that a chain follows before it reads a record.
Cast chains(const Stage& stage, const Point& point);
/// `add`, `swap`, `cas` or `load`, of one word that all threads share.
Cast atomics(const Stage& stage, const Point& point);
/// From one `heap` or `arena`. `depth` is the blocks that each thread keeps.
Cast allocations(const Stage& stage, const Point& point);
/// `acquire` or `release`. `depth` is the leases that each thread keeps.
Cast leases(const Stage& stage, const Point& point);

}  // namespace weft::bench::sweep
