// Binding memory to NUMA nodes. It needs nothing but the C library, since libweft-malloc uses it too.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <span>

namespace weft::base {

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

/// mbind, with one of the MPOL_ modes. Returns 0 or an errno.
inline int bind_to_nodes(std::span<std::byte> range, int mode, const NodeSet& nodes) noexcept {
  // The kernel reads one bit fewer than it is told to.
  const long result =
      ::syscall(SYS_mbind, range.data(), range.size(), long{mode}, nodes.words(), max_nodes + 1UL, 0UL);
  return result == 0 ? 0 : errno;
}

}  // namespace weft::base
