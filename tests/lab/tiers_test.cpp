// Where a heap's private memory lands, and how it is located and moved.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <sstream>

#include "tests/lab/nodes.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

Spread spread_on(const HeapOptions& options, std::size_t size) {
  Heap heap(Runtime::open(), options);
  return spread_of(heap, size);
}

TEST(Tiers, LandOnTheNodesThatHmatImplies) {
  for (const std::size_t size : {64_KiB, 8_MiB}) {
    EXPECT_EQ(spread_on({.tier = Tier::latency}, size), all_on(near_node, size));
    EXPECT_EQ(spread_on({.tier = Tier::bandwidth}, size), all_on(near_node, size));
    EXPECT_EQ(spread_on({.tier = Tier::capacity}, size), all_on(far_node, size));
  }
}

TEST(Tiers, SmallBlocksOfTwoHeapsShareNoPage) {
  const Runtime runtime = Runtime::open();
  Heap hot(runtime, {.tier = Tier::latency});
  Heap cold(runtime, {.tier = Tier::capacity});
  for (std::size_t size = 8; size <= 4_KiB; size *= 2) {
    EXPECT_EQ(spread_of(hot.allocate(size), size), all_on(near_node, size));
    EXPECT_EQ(spread_of(cold.allocate(size), size), all_on(far_node, size));
  }
}

TEST(Tiers, ExplainShowsTheFirmwaresFigures) {
  const std::string out = run({.argv = {program("weft"), "explain"}}).out;
  for (const char* row : {"\n0 .* 90 ns", "\n1 .* 250 ns", "\nlatency +0 ", "\ncapacity +1 "})
    EXPECT_THAT(out, testing::ContainsRegex(row));
}

TEST_F(SmallFarNode, BindFailsWhenItsNodeIsFullAndRecovers) {
  Heap heap(Runtime::open(), {.node = far_node});
  std::vector<void*> blocks;
  try {
    while (blocks.size() < 64)
      ASSERT_EQ(spread_of(blocks.emplace_back(heap.allocate(4_MiB)), 4_MiB)[near_node], 0U);
    FAIL() << "the node gave more than it has";
  } catch (const AllocationError& error) {
    EXPECT_EQ(error.code(), Errc::out_of_memory);
    EXPECT_THAT(error.what(), HasSubstr("bound to NUMA node 1"));
  }
  EXPECT_GE(blocks.size(), 8U);
  for (void* block : blocks) heap.free(block);
  EXPECT_EQ(spread_of(heap, 16_MiB), all_on(far_node, 16_MiB));
}

TEST_F(SmallFarNode, BindCountsWhatItHasNotTouchedYet) {
  Heap heap(Runtime::open(), {.node = far_node});
  std::vector<void*> blocks;
  while (void* block = blocks.size() < 64 ? weft_malloc(heap.handle(), 4_MiB) : nullptr)
    blocks.push_back(block);
  ASSERT_LT(blocks.size(), 64U);
  for (void* block : blocks) EXPECT_EQ(spread_of(block, 4_MiB), all_on(far_node, 4_MiB));
}

TEST_F(SmallFarNode, PreferFillsItsNodeAndThenSpills) {
  Heap heap(Runtime::open(), {.tier = Tier::capacity});
  for (int i = 0; i < 8; ++i) EXPECT_EQ(spread_of(heap, 4_MiB), all_on(far_node, 4_MiB));
  std::size_t spilled = 0;
  for (int i = 0; i < 32; ++i) spilled += spread_of(heap, 4_MiB)[near_node];
  EXPECT_GE(spilled, 16_MiB);
}

TEST_F(SmallFarNode, BindGoesOnToItsNextPlace) {
  Heap heap(Runtime::open(), {.places = {{.node = far_node}, {.node = near_node}}});
  EXPECT_EQ(spread_of(heap, 8_MiB), all_on(far_node, 8_MiB));
  EXPECT_EQ(spread_of(heap, 128_MiB), all_on(near_node, 128_MiB));
}

double near_share(const HeapOptions& options) {
  return static_cast<double>(spread_on(options, 64_MiB)[near_node]) / 64_MiB;
}

TEST(Policies, InterleaveFollowsTheWeightsOrElseTheBandwidths) {
  EXPECT_NEAR(near_share({.places = {{.node = 0, .weight = 1}, {.node = 1, .weight = 1}}}), 0.5, 0.04);
  EXPECT_NEAR(near_share({.places = {{.node = 0, .weight = 1}, {.node = 1, .weight = 3}}}), 0.25, 0.04);
  EXPECT_NEAR(near_share({.policy = Policy::interleave}), 100.0 / 130, 0.04);
}

TEST(Moving, KeepsTheAddressesAndTheBytes) {
  Heap heap(Runtime::open(), {.tier = Tier::latency});
  const std::span block(static_cast<std::byte*>(heap.allocate(6_MiB)), 6_MiB);
  EXPECT_EQ(locate(&block[3_MiB]), std::nullopt);
  fill(block, 1);
  for (const auto& [tier, node] : {std::pair(Tier::capacity, far_node), {Tier::latency, near_node}}) {
    move_to({.tier = tier}, block.data(), block.size());
    EXPECT_EQ(locate(&block[3_MiB]), node);
    EXPECT_EQ(spread_of(block.data(), block.size()), all_on(node, 6_MiB));
    EXPECT_TRUE(same_bytes(block, noise(6_MiB, 1)));
  }
}

/// Written, on the near node.
class Block {
 public:
  explicit Block(std::size_t size) : size_(size), data_(heap_.allocate(size, 4_KiB)) { spread(); }

  void* data() const noexcept { return data_; }
  Spread spread() const { return spread_of(data_, size_); }
  std::error_code move_away() const {
    return error_of([&] { move_to({.node = far_node}, data_, size_); });
  }

 private:
  Heap heap_{Runtime::open(), {.node = near_node}};
  std::size_t size_;
  void* data_;
};

TEST_F(SmallFarNode, MovingToAFullNodeMovesWhatFitsAndSaysSo) {
  const Block block(160_MiB);
  EXPECT_ERROR(block.move_away(), out_of_memory);
  EXPECT_GE(block.spread()[far_node], 32_MiB);
}

TEST(Moving, PagesThatAChildSharesIsRefusedUntilItEnds) {
  const Block block(64_KiB);
  Process sharer = child([] { hear(); });
  EXPECT_ERROR(block.move_away(), unsupported);
  sharer.kill();
  EXPECT_OK(block.move_away());
  EXPECT_EQ(block.spread(), all_on(far_node, 64_KiB));
}

TEST(Moving, PinnedPagesIsRefusedUntilTheyAreLetGo) {
  const Block block(64_KiB);
  {
    // A pipe holds on to the pages that are spliced into it, as an adapter does.
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    const base::Fd reader(ends[0]), writer(ends[1]);
    const iovec page{block.data(), 4_KiB};
    ASSERT_EQ(::vmsplice(writer.get(), &page, 1, 0), 4096);
    EXPECT_ERROR(block.move_away(), busy);
  }
  EXPECT_OK(block.move_away());
  EXPECT_EQ(block.spread(), all_on(far_node, 64_KiB));
}

/// What a program that knows nothing of weft has on each node, once it has filled 32 MiB.
Spread spread_under_run(const std::vector<std::string>& options,
                        const std::function<void()>& before_exec = {}) {
  Command command{.argv = {program("weft"), "run"}, .before_exec = before_exec};
  command.argv.insert(command.argv.end(), options.begin(), options.end());
  command.argv.insert(command.argv.end(), {"--", test_program("unaware_program"), "hold"});
  Process process(command);
  process.write("\n\n\n\n");
  for (int line = 0; line < 5; ++line) process.read_line();

  Spread spread{};
  std::istringstream maps(read_file("/proc/" + std::to_string(process.pid()) + "/numa_maps"));
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" file=") != std::string::npos) continue;
    for (const unsigned node : {near_node, far_node}) {
      const std::size_t at = line.find(" N" + std::to_string(node) + '=');
      if (at != std::string::npos) spread[node] += std::stoul(line.substr(at + 4)) * 4_KiB;
    }
  }
  return spread;
}

TEST(Run, PutsAnUnmodifiedProgramsHeapOnItsTier) {
  const Spread cold = spread_under_run({"--tier", "capacity"});
  EXPECT_GE(cold[far_node], 32_MiB);
  EXPECT_LT(cold[near_node], 8_MiB);
  EXPECT_EQ(spread_under_run({"--tier", "latency"})[far_node], 0U);
  const Spread striped = spread_under_run({"--tier", "node0:1,node1:3"});
  EXPECT_NEAR(static_cast<double>(striped[far_node]) / 32_MiB, 0.75, 0.2);
}

/// A control group that allows the memory of one node.
std::string cpuset_of(unsigned node) {
  const std::string group = "/sys/fs/cgroup/node" + std::to_string(node);
  write_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpuset");
  ::mkdir(group.c_str(), 0700);
  write_file(group + "/cpuset.mems", std::to_string(node));
  return group + "/cgroup.procs";
}

TEST(Cpusets, ATierMakesDoWithTheNodesThatAreAllowed) {
  const std::string near = cpuset_of(near_node), far = cpuset_of(far_node);
  EXPECT_EQ(spread_under_run({"--tier", "capacity"}, [&] { write_file(near, "0"); })[far_node], 0U);
  EXPECT_GE(spread_under_run({"--tier", "latency"}, [&] { write_file(far, "0"); })[far_node], 32_MiB);
}

TEST(Cpusets, ANodeOutsideIsRefusedByName) {
  const std::string near = cpuset_of(near_node);
  const Result result = run({.argv = {program("weft"), "run", "--tier", "node1", "--", "true"},
                             .before_exec = [&] { write_file(near, "0"); }});
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("no NUMA node 1 that the process may use"));
}

TEST(Cpusets, ThatShrinkUnderAHeapStopOnlyOneThatIsBound) {
  const std::string near = cpuset_of(near_node);
  EXPECT_TRUE(passes(child([&] {
    const Runtime runtime = Runtime::open();
    Heap bound(runtime, {.node = far_node});
    Heap preferring(runtime, {.tier = Tier::capacity});
    write_file(near, "0");
    EXPECT_EQ(spread_of(preferring, 8_MiB), all_on(near_node, 8_MiB));
    EXPECT_EQ(weft_malloc(bound.handle(), 8_MiB), nullptr);
    EXPECT_THAT(weft_last_error(), HasSubstr("cpuset"));
    const Region region = runtime.acquire({.size = 4_MiB, .mappable = true, .tier = Tier::capacity});
    EXPECT_EQ(spread_of(region), all_on(near_node, 4_MiB));
  })));
}

}  // namespace
}  // namespace weft::test
