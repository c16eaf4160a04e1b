// The kernel's NUMA nodes, through bare system calls.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/node_room.hpp"

namespace weft::allocator {

/// The most that Linux can be built for.
inline constexpr unsigned max_nodes = 1024;

class NodeSet {
 public:
  void add(unsigned node) noexcept { words_[node / word_bits] |= 1UL << (node % word_bits); }
  bool has(unsigned node) const noexcept { return (words_[node / word_bits] >> (node % word_bits) & 1) != 0; }
  const unsigned long* words() const noexcept { return words_.data(); }

 private:
  static constexpr unsigned word_bits = 8 * sizeof(unsigned long);

  std::array<unsigned long, max_nodes / word_bits> words_{};
};

using base::NodeRoom;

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
