// What weft-bench and its heap worker say to each other, on a socket that is the worker's standard input.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::bench::heaps {

/// Both ends come from one build. This catches a stale worker.
inline constexpr std::uint32_t protocol_version = 1;

/// The worker's exit status if its allocator is not there.
inline constexpr int status_absent = 3;

/// The calls that reach an allocator.
enum class Interface : std::uint32_t {
  malloc,
  memkind,
  heap,  ///< weft_malloc, on WEFT_SERVICE if that is set
};

enum class Pattern : std::uint32_t {
  churn,    ///< an operation frees a random live block and allocates another
  handoff,  ///< an operation allocates a block, which a second thread frees
};

/// Sizes are uniform from 8 bytes to `max_size`.
struct Workload {
  Pattern pattern;
  std::uint32_t live;  ///< blocks; in a handoff, the most that are on their way
  std::uint32_t max_size;
  std::uint32_t first_operations;  ///< done before the first report, after which the heap has settled

  bool operator==(const Workload&) const = default;
};

/// The first message, which a Greeting answers.
struct Setup {
  std::uint32_t version = protocol_version;
  Interface interface;
  Workload workload;
  std::int32_t second_core;
  std::uint32_t write_every_page;
  std::array<char, 4096> library;  ///< to load, or for `malloc` the file name of the one that must define it
};

struct Greeting {
  std::uint64_t baseline_bytes;     ///< resident before the first block
  std::uint64_t peak_bytes;         ///< resident, by the end of the first operations
  std::uint64_t peak_heap_bytes;    ///< of a weft heap
  std::array<char, 128> allocator;  ///< what answers the calls, in words
};

inline constexpr std::size_t samples_per_turn = 32;

/// Every later message, which a Lap answers.
struct Order {
  std::uint64_t batch;  ///< operations in each sample
};

struct Lap {
  std::uint64_t elapsed_ns;  ///< of all samples, less the time that the thread waited for its core
  std::uint64_t marks_checked;
  std::array<std::uint64_t, samples_per_turn> samples_ns;
};

static_assert(sizeof(Setup) == 4128 && sizeof(Greeting) == 152 && sizeof(Lap) == 272);

}  // namespace weft::bench::heaps
