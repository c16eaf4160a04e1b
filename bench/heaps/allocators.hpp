// The allocators that race, and how a process is put on each.
#pragma once

#include "bench/harness/spawn.hpp"
#include "bench/heaps/protocol.hpp"

namespace weft::bench::heaps {

enum class Who { weft_run, weft_heap, mimalloc, jemalloc, memkind, glibc };

struct Allocator {
  std::string name;
  Interface interface;
  std::string library;           ///< as in Setup
  std::string source;            ///< what to do if it is missing
  std::vector<Words> tunings{};  ///< sets of variables that may make it faster than its defaults
  Words launcher{};              ///< comes before the command
  Words environment{};
  Words tuning{};  ///< the one in use
};

/// With its default settings.
Allocator allocator_of(Who who);

/// How it is set up, in words.
std::string method_of(const Allocator& allocator);

}  // namespace weft::bench::heaps
