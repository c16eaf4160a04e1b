// Placement decisions, on a kernel that stands in for one with three nodes.
#include <gmock/gmock.h>
#include <linux/mempolicy.h>

#include <map>
#include <weft/types.hpp>

#include "allocator/host/memory.hpp"

namespace weft::allocator {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class ThreeNodes final : public Nodes {
 public:
  struct Binding {
    std::size_t size_bytes;
    int mode;
    std::string nodes;
    int first = -1;
  };

  std::array<std::uint64_t, 3> available_bytes{1_GiB, 1_GiB, 1_GiB};
  int refusal = 0;
  mutable std::map<const std::byte*, Binding> bindings;  ///< the last that began at each address

  NodeRoom room(unsigned node) const noexcept override { return {available_bytes.at(node)}; }
  int bind(std::span<std::byte> range, int mode, const NodeSet& nodes) const noexcept override {
    std::string names;
    for (unsigned node = 0; node < 3; ++node) names += nodes.has(node) ? std::to_string(node) : "";
    if (!range.empty() && refusal == 0) bindings[range.data()] = {range.size(), mode, names};
    return refusal;
  }
  int start_at(std::span<std::byte> range, unsigned node) const noexcept override {
    bindings[range.data()].first = static_cast<int>(node);
    return 0;
  }
};

class Placement : public testing::Test {
 protected:
  ~Placement() override {
    for (const Extent& extent : extents) memory.give(extent);
    memory.forget();
  }

  bool adopt(std::string_view plan) { return memory.adopt(plan, failure, kernel); }
  ThreeNodes::Binding take(std::size_t size_bytes, unsigned position = 0) {
    const Extent extent = memory.take({size_bytes, size_bytes, position}, failure);
    if (extent.data == nullptr) return {0, 0, "refused"};
    return kernel.bindings[extents.emplace_back(extent).data];
  }

  ThreeNodes kernel;
  HostMemory memory;
  Failure failure;
  std::vector<Extent> extents;
};

TEST_F(Placement, PreferSpillsInItsOrderAndCountsWhatIsNotTouchedYet) {
  ASSERT_TRUE(adopt("1;prefer;0-7=2,0,1"));
  std::string order;
  for (int i = 0; i < 7; ++i) order += take(512_MiB).nodes;
  EXPECT_EQ(order, "2200112");
  EXPECT_EQ(take(2_MiB).mode, MPOL_PREFERRED);
}

TEST_F(Placement, WhatIsGivenBackMakesRoomOnItsNode) {
  ASSERT_TRUE(adopt("1;prefer;0=2,0"));
  take(1_GiB);
  memory.give(std::exchange(extents, {}).front());
  EXPECT_EQ(take(1_GiB).nodes, "2");
}

TEST_F(Placement, BindStopsAtItsLastNodeAndSaysSo) {
  ASSERT_TRUE(adopt("1;bind;0=1,2"));
  const auto first = take(1_GiB);
  EXPECT_EQ(std::tie(first.mode, first.nodes, first.first), std::make_tuple(MPOL_BIND, "12", 1));
  EXPECT_EQ(take(1022_MiB).first, 2);
  EXPECT_EQ(take(4_MiB).nodes, "refused");
  EXPECT_THAT(failure.sentence(), HasSubstr("NUMA node 1 and others, with room for 2 MiB"));
  EXPECT_EQ(take(2_MiB).first, 2);
}

TEST_F(Placement, ABlockLargerThanAnyNodeSpansThoseThatItIsBoundTo) {
  ASSERT_TRUE(adopt("1;bind;0=1,2"));
  EXPECT_EQ(take(1536_MiB).nodes, "12");
}

TEST_F(Placement, EachPositionHasItsOwnOrder) {
  ASSERT_TRUE(adopt("1;prefer;0-3,8=0,1;4-7=1,0"));
  EXPECT_EQ(memory.positions(), 2U);
  EXPECT_EQ(take(2_MiB, 0).nodes, "0");
  EXPECT_EQ(take(2_MiB, 1).nodes, "1");
}

TEST_F(Placement, EqualWeightsAreLeftToTheKernel) {
  ASSERT_TRUE(adopt("1;interleave;0=0,2"));
  const auto binding = take(64_MiB);
  EXPECT_EQ(std::tie(binding.mode, binding.nodes), std::make_tuple(MPOL_INTERLEAVE, "02"));
}

TEST_F(Placement, WeightsHoldAcrossExtentsOfAnySize) {
  ASSERT_TRUE(adopt("1;interleave;0=0:3,2"));
  for (const std::size_t size : {4_MiB, 4_MiB, 22_MiB, 34_MiB}) take(size);
  std::map<std::string, std::size_t> totals;
  for (const auto& [start, binding] : kernel.bindings) totals[binding.nodes] += binding.size_bytes;
  EXPECT_THAT(totals, ElementsAre(Pair("0", 48_MiB), Pair("2", 16_MiB)));
}

TEST_F(Placement, WithoutMbindOnlyPersistentMemoryIsRefused) {
  kernel.refusal = EPERM;
  EXPECT_FALSE(adopt("1;bind!;0=2"));
  EXPECT_THAT(failure.sentence(), HasSubstr("CAP_SYS_NICE"));
  ASSERT_TRUE(adopt("1;bind;0=2"));
  EXPECT_FALSE(memory.places());
  EXPECT_NE(take(2_MiB).nodes, "refused");
}

TEST_F(Placement, ANodeThatLeavesTheCpusetIsNamedAsTheCause) {
  ASSERT_TRUE(adopt("1;bind;0=2"));
  kernel.refusal = EINVAL;
  EXPECT_EQ(take(2_MiB).nodes, "refused");
  EXPECT_THAT(failure.sentence(), HasSubstr("cpuset"));
}

TEST_F(Placement, ADamagedPlanIsRefused) {
  for (const char* plan : {"2;bind;0=0", "1;bind", "1;bind;0=", "1;bind;3-1=0", "1;bind;0=0,0",
                           "1;bind;0=1024", "1;interleave;0=0:0", "1;bind;99999999999=0", "1;bind;0=0;"}) {
    EXPECT_FALSE(adopt(plan)) << plan;
    EXPECT_EQ(failure.status(), WEFT_ERROR_MALFORMED);
  }
}

TEST(NodeRoom, CountsWhatTheKernelCanReclaimLessItsReserve) {
  const NodeRoom room = base::parse_room(
      "Node 1 MemTotal:  32768 kB\nNode 1 MemFree:  4096 kB\nNode 1 Active(file):  1024 kB\n"
      "Node 1 Inactive(file): 2048 kB\nNode 1 AnonPages: 512 kB\nNode 1 HugePages_Free:  3\n");
  EXPECT_EQ(room.available_bytes, 6_MiB);
  EXPECT_EQ(room.anonymous_bytes, 512_KiB);
  EXPECT_EQ(base::parse_room("").available_bytes, UINT64_MAX);
}

}  // namespace
}  // namespace weft::allocator
