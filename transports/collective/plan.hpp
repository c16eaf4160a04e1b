// Who sends to whom in a collective operation. It does no I/O, so any way of passing messages can run it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace weft::collective {

enum class Kind { barrier, broadcast, reduce, allreduce };

/// Each member has one array, and takes its steps one after another.
struct Step {
  enum class Action {
    send,     ///< the array
    receive,  ///< into the array
    combine,  ///< receive another, and combine it into the array
  };

  Action action;
  std::size_t member;

  friend bool operator==(const Step&, const Step&) = default;
};

/// The steps of member `self`. `hosts` has a number for each member, equal for those that share memory.
///
/// The members of a host form a binomial tree, and so do those trees' roots. So an array crosses between
/// hosts once for each host and direction. A barrier and an allreduce go up and then down, and `root` is any
/// member that all agree on.
std::vector<Step> plan(Kind kind, std::span<const std::uint64_t> hosts, std::size_t self, std::size_t root);

}  // namespace weft::collective
