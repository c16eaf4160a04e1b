// The two nodes of a guest with --far-node, as its kernel reports them.
#pragma once

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <string>

#include "base/node_room.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace weft::test {

inline constexpr unsigned near_node = 0;
inline constexpr unsigned far_node = 1;

/// Bytes on each node.
using Spread = std::array<std::size_t, 2>;

inline Spread all_on(unsigned node, std::size_t size) {
  Spread spread{};
  spread.at(node) = size;
  return spread;
}

/// Writes to every page, and asks the kernel where it is by a call that weft does not use.
inline Spread spread_of(void* block, std::size_t size) {
  Spread spread{};
  for (std::size_t at = 0; at < size; at += 4_KiB) {
    auto* const byte = static_cast<volatile char*>(block) + at;
    *byte = *byte;
    int node = -1;
    EXPECT_EQ(::syscall(SYS_get_mempolicy, &node, nullptr, 0, byte, MPOL_F_NODE | MPOL_F_ADDR), 0);
    spread.at(node) += std::min<std::size_t>(4_KiB, size - at);
  }
  return spread;
}

inline Spread spread_of(const Region& region) { return spread_of(region.data(), region.size()); }

/// Of a new block, which stays allocated.
inline Spread spread_of(Heap& heap, std::size_t size) { return spread_of(heap.allocate(size, 4_KiB), size); }

/// Sets aside hugetlb pages on the far node while it lives.
class HugePages {
 public:
  explicit HugePages(std::size_t size) { write_file(folder_ + "nr_hugepages", std::to_string(size / 2_MiB)); }
  HugePages(const HugePages&) = delete;
  HugePages& operator=(const HugePages&) = delete;
  ~HugePages() { write_file(folder_ + "nr_hugepages", "0"); }

  std::size_t free_bytes() const { return std::stoul(read_file(folder_ + "free_hugepages")) * 2_MiB; }

 private:
  const std::string folder_ = "/sys/devices/system/node/node1/hugepages/hugepages-2048kB/";
};

/// Leaves the far node about 90 MiB, much sooner than writing to the rest would.
class SmallFarNode : public testing::Test {
 public:
  static void SetUpTestSuite() { crowd.emplace(base::room_on_node(far_node).available_bytes - 90_MiB); }
  static void TearDownTestSuite() { crowd.reset(); }

 private:
  static inline std::optional<HugePages> crowd;
};

}  // namespace weft::test
