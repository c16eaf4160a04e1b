// Where leases land, and the heaps that grow by them.
#include <gmock/gmock.h>

#include "tests/lab/nodes.hpp"
#include "tests/support/fabric.hpp"

namespace weft::test {
namespace {

void expect_on(unsigned node, const Region& region) {
  EXPECT_EQ(region.node(), node);
  EXPECT_EQ(spread_of(region), all_on(node, region.size()));
}

void expect_leases_follow_requests(const Runtime& runtime) {
  for (const std::size_t size : {64_KiB, 4_MiB}) {
    expect_on(near_node, runtime.acquire({.size = size, .mappable = true, .tier = Tier::latency}));
    expect_on(far_node, runtime.acquire({.size = size, .mappable = true, .tier = Tier::capacity}));
    expect_on(far_node, runtime.acquire({.size = size, .mappable = true, .node = far_node}));
  }
}

void expect_heaps_follow_places(const Runtime& runtime) {
  Heap cold(runtime, {.tier = Tier::capacity});
  EXPECT_EQ(spread_of(cold, 8_MiB), all_on(far_node, 8_MiB));
  Heap striped(runtime, {.places = {{.node = near_node, .weight = 1}, {.node = far_node, .weight = 3}}});
  EXPECT_NEAR(static_cast<double>(spread_of(striped, 32_MiB)[far_node]) / 32_MiB, 0.75, 0.07);
}

Runtime with_pools(std::string_view config) {
  const TemporaryDirectory directory;
  return Runtime::open({.config_file = directory.write("weft.toml", config)});
}

constexpr std::string_view small_pages = R"(
pool = [{name = "near", size = "512M", node = 0, huge_pages = "never"},
        {name = "far", size = "512M", node = 1, huge_pages = "never"}])";

TEST(NodeLeases, OfThisHostLandOnTheirTierOrNode) { expect_leases_follow_requests(Runtime::open()); }

TEST(NodeLeases, OfAServiceDoSoFromAPoolOnNoNode) {
  Fabric fabric;
  fabric.add_agent();
  const ScopedEnvironment environment(fabric.environment());
  const Runtime runtime = Runtime::open();
  expect_leases_follow_requests(runtime);
  expect_heaps_follow_places(runtime);
}

TEST(NodeLeases, FeedHeapsFromAPoolOnEachNode) { expect_heaps_follow_places(with_pools(small_pages)); }

TEST_F(SmallFarNode, LeasesLetAHeapSpillWhenTheNodeIsFull) {
  Heap heap(with_pools(small_pages), {.tier = Tier::capacity});
  EXPECT_EQ(spread_of(heap, 8_MiB), all_on(far_node, 8_MiB));
  EXPECT_EQ(spread_of(heap, 128_MiB), all_on(near_node, 128_MiB));
}

// In a child, which is whom the kernel kills if the node is overdrawn.
TEST_F(SmallFarNode, LeasesThatTheNodeCannotHoldAreRefusedOrGoToTheNextBest) {
  EXPECT_TRUE(passes(child([] {
    write_file("/proc/self/oom_score_adj", "1000");
    const Runtime runtime = with_pools(small_pages);
    std::string sentence;
    EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 128_MiB, .node = far_node}); }, &sentence),
                 out_of_memory);
    EXPECT_THAT(sentence, testing::HasSubstr("node 1"));
    expect_on(near_node, runtime.acquire({.size = 128_MiB, .mappable = true, .tier = Tier::capacity}));
  })));
}

TEST(NodeLeases, TakeTheHugetlbPagesOfTheirOwnNodeOnly) {
  const HugePages pages(16_MiB);
  const Runtime runtime = Runtime::open();
  {
    const Region far = runtime.acquire({.size = 8_MiB, .mappable = true, .node = far_node});
    expect_on(far_node, far);
    EXPECT_EQ(far.page_size(), 2_MiB);
    EXPECT_EQ(pages.free_bytes(), 8_MiB);

    expect_on(near_node, runtime.acquire({.size = 4_MiB, .mappable = true, .node = near_node}));
    const Region beyond = runtime.acquire({.size = 12_MiB, .mappable = true, .node = far_node});
    expect_on(far_node, beyond);
    EXPECT_EQ(pages.free_bytes(), 8_MiB);
  }
  EXPECT_TRUE(eventually([&] { return pages.free_bytes() == 16_MiB; }));
}

TEST(NodeLeases, ThatRequireHugetlbPagesAreRefusedWhereThereAreNone) {
  const HugePages pages(16_MiB);
  const Runtime runtime = with_pools(R"(pool = [{name = "huge", size = "64M", huge_pages = "require"}])");
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 4_MiB, .node = near_node}); }), out_of_memory);
  expect_on(far_node, runtime.acquire({.size = 4_MiB, .mappable = true, .node = far_node}));
}

TEST(NodeLeases, OfHugetlbPagesTakeTurnsInAnInterleavedHeap) {
  const HugePages pages(256_MiB);
  Heap heap(with_pools(R"(pool = [{name = "any", size = "512M"}])"),
            {.places = {{.node = near_node, .weight = 1}, {.node = far_node, .weight = 1}}});
  std::size_t far_bytes = 0;
  for (int i = 0; i < 32; ++i) far_bytes += spread_of(heap, 2_MiB)[far_node];
  EXPECT_NEAR(static_cast<double>(far_bytes) / 64_MiB, 0.5, 0.3);
  EXPECT_LE(pages.free_bytes(), 256_MiB - far_bytes);
}

}  // namespace
}  // namespace weft::test
