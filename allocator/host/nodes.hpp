// The kernel's NUMA nodes, through bare system calls.
#pragma once

#include <cstddef>
#include <span>

#include "base/node_binding.hpp"
#include "base/node_room.hpp"

namespace weft::allocator {

using base::max_nodes;
using base::NodeRoom;
using base::NodeSet;

/// The real kernel. A test derives from it to stand in for a machine with more nodes.
class Nodes {
 public:
  static const Nodes& real() noexcept;

  virtual NodeRoom room(unsigned node) const noexcept;
  /// mbind, with one of the MPOL_ modes. Returns 0 or an errno.
  virtual int bind(std::span<std::byte> range, int mode, const NodeSet& nodes) const noexcept;
  /// Which of a bound range's nodes is tried first. Returns 0 or an errno; Linux has it since 5.17.
  virtual int start_at(std::span<std::byte> range, unsigned node) const noexcept;

 protected:
  ~Nodes() = default;
};

}  // namespace weft::allocator
