// One allocator at work, in processes of its own.
#pragma once

#include <memory>

#include "bench/harness/cores.hpp"
#include "bench/harness/race.hpp"
#include "bench/heaps/allocators.hpp"

namespace weft::bench::heaps {

class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  virtual void take_turn() = 0;
  virtual Timing timing() const = 0;
  /// Resident: after a worker's first operations, or the median of a program's runs.
  virtual std::uint64_t peak_bytes() const = 0;
};

/// A worker whose every turn has about `operations`.
std::unique_ptr<Runner> start_worker(const Allocator& allocator, const Workload& workload,
                                     std::uint64_t operations, Cores cores);

/// What a fresh worker reports after its first operations. Throws Errc::not_found if the allocator is
/// missing.
Greeting weigh(const Allocator& allocator, const Workload& workload, bool write_every_page, Cores cores);

inline constexpr const char* python = "/usr/bin/python3";

/// Each turn is one run of Python. The first run sets `expected_output`, and any other output throws.
std::unique_ptr<Runner> start_python(const Allocator& allocator, const std::string& carrier,
                                     std::string& expected_output, Cores cores);

}  // namespace weft::bench::heaps
