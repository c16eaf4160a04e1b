// Threads that write to a region, count in it, and know what it must hold.
#pragma once

#include <atomic>
#include <deque>

#include "tests/system/clients.hpp"

namespace weft::test {

/// No operation may fail. The region has at least `region_bytes`, and starts as zeros.
class Workers {
 public:
  static constexpr std::size_t share_bytes = 1_MiB;
  static constexpr std::size_t region_bytes = 5 * share_bytes;

  Workers() = default;
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { stop(); }

  /// Up to four. One that is `eager` never pauses.
  void add(const Runtime& runtime, const Region& region, bool eager = false);
  /// Whether each finishes another round.
  bool carry_on() const;
  void stop();

  /// Once they have stopped: every write is there, and every increment was applied exactly once.
  void expect_in(const Runtime& runtime, const Region& region) const;

 private:
  struct Worker {
    std::size_t index = 0;
    Bytes model = Bytes(share_bytes);
    std::vector<std::uint64_t> seen{};  ///< the counter's previous values
    std::uint64_t added_in_place = 0;
    std::atomic<std::uint64_t> rounds = 0;
    std::thread thread{};
  };

  static void work_once(Worker& worker, Queue& queue, const Region& region, std::mt19937_64& random);

  std::deque<Worker> workers_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace weft::test
