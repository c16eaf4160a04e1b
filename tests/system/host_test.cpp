// What a program asks of its host: no root, no libfabric unless it is needed, and honest page sizes.
#include <grp.h>
#include <sys/prctl.h>

#include <filesystem>
#include <sstream>

#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

// The entry in /proc/self/smaps of the mapping that starts at `address`, and all that follows it.
std::string smaps_entry(const void* address) {
  std::ostringstream start;
  start << '\n' << std::hex << reinterpret_cast<std::uintptr_t>(address) << '-';
  const std::string smaps = read_file("/proc/self/smaps");
  return smaps.substr(smaps.find(start.str()));
}

void expect_true_page_size(const Region& region) {
  fill(memory_of(region), 1);
  const std::string entry = smaps_entry(region.data());
  const std::uint64_t huge = proc_bytes(entry, "ShmemPmdMapped:") + proc_bytes(entry, "FilePmdMapped:");
  EXPECT_EQ(region.page_size(), huge >= region.size() ? 2_MiB : proc_bytes(entry, "KernelPageSize:"))
      << region.size() << " bytes\n"
      << entry.substr(0, entry.find("VmFlags"));
}

TEST(HugePages, PageSizeIsWhatTheKernelSays) {
  Fabric fabric;
  fabric.add_agent();
  for (const Runtime& runtime : {Runtime::open(), open_client(fabric, Path::mapped)}) {
    for (const std::uint64_t size : {4_KiB, 1_MiB, 2_MiB, 5_MiB, 32_MiB}) {
      const Region region = runtime.acquire({.size = size, .mappable = true, .name = std::to_string(size)});
      expect_true_page_size(region);
      expect_true_page_size(runtime.attach(std::to_string(size), {.mappable = true}));
    }
  }
}

TEST(HugePages, PoolThatWantsNoneReportsSmallPages) {
  const TemporaryDirectory directory;
  const std::string config = "[[pool]]\nname = \"small\"\nsize = \"16M\"\nhuge_pages = \"never\"\n";
  const Region region = Runtime::open({.config_file = directory.write("weft.toml", config)})
                            .acquire({.size = 8_MiB, .mappable = true});
  EXPECT_EQ(region.pool(), "small");
  EXPECT_EQ(region.page_size(), static_cast<std::uint64_t>(::getpagesize()));
  expect_true_page_size(region);
}

TEST(Locality, RegionAskedForOnANodeIsBoundToIt) {
  if (::access("/sys/devices/system/node/node0/meminfo", R_OK) != 0)
    GTEST_SKIP() << "this host shows no NUMA node 0";
  const Runtime runtime = Runtime::open();
  const Region region = runtime.acquire({.size = 4_MiB, .mappable = true, .node = 0});
  EXPECT_EQ(region.node(), 0U);
  std::ostringstream bound;
  bound << std::hex << reinterpret_cast<std::uintptr_t>(region.data()) << " bind:0 ";
  EXPECT_PRED_FORMAT2(testing::IsSubstring, bound.str(), read_file("/proc/self/numa_maps"));
  EXPECT_TRUE(error_of([&] { runtime.acquire({.size = 4_KiB, .node = 100'000}); }));
}

TEST(Locality, ItIsBoundAlsoWhenHwlocIsGivenTheTopology) {
  const Result result = run({{std::filesystem::read_symlink("/proc/self/exe"),
                              "--gtest_filter=Locality.RegionAskedForOnANodeIsBoundToIt"},
                             {{"HWLOC_SYNTHETIC", "[numa(memory=1GB)] pu:1024"}}});
  EXPECT_EQ(result.status, 0) << result.out;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "1 test from 1 test suite ran", result.out);
}

TEST(Libfabric, IsLoadedOnlyByAProgramThatCrossesTheFabric) {
  Fabric fabric;
  fabric.add_agent();
  const auto loads_it = [](const Environment& environment) {
    const Result result = run({{test_program("show_mappings")}, environment});
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out.find("libfabric") != std::string::npos;
  };
  EXPECT_FALSE(loads_it({}));
  EXPECT_FALSE(loads_it(fabric.environment()));
  EXPECT_TRUE(loads_it(fabric.environment() + Environment{{"WEFT_TRANSPORT", "fabric"}}));
}

ON_EACH_PATH(CInterface);

TEST_P(CInterface, KeepsItsPromisesToAProgramInC) {
  Fabric fabric;
  fabric.add_agent();
  const std::string path = GetParam() == Path::mapped ? "mapped" : "fabric";
  const Result result =
      run({{test_program("c_interface")}, fabric.environment() + Environment{{"WEFT_TRANSPORT", path}}});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(result.out, path + '\n');
}

ON_EACH_PATH(Embedded);

TEST_P(Embedded, NeedsNoDaemonAndNoRoot) {
  constexpr uid_t nobody = 65534;
  constexpr int unavailable = 77;
  const Result result =
      child([&] {
        if (::geteuid() == 0 &&
            (::setgroups(0, nullptr) != 0 || ::setgid(nobody) != 0 || ::setuid(nobody) != 0)) {
          ::_exit(unavailable);
        }
        // As after an exec; without it the process may not look into its own /proc.
        ::prctl(PR_SET_DUMPABLE, 1);
        const TemporaryDirectory directory;
        const Runtime runtime = Runtime::open(
            {.config_file = directory.write("weft.toml", ""), .transport = GetParam(), .timeout = patience});
        const Region region = runtime.acquire({.size = 8_MiB, .name = "mine"});
        EXPECT_EQ(region.path(), GetParam());
        Queue queue = runtime.queue();
        EXPECT_OK(queue.put(region, 0, noise(8_MiB, 1)));
        EXPECT_TRUE(same_bytes(memory_of(runtime.attach("mine", {.mappable = true, .read_only = true})),
                               noise(8_MiB, 1)));
      }).finish();
  if (result.status == unavailable) GTEST_SKIP() << "root cannot become another user here";
  EXPECT_EQ(result.status, 0) << result.out << result.err;
}

TEST_P(Embedded, RegionsAndQueuesOutliveTheirRuntime) {
  std::optional<Runtime> runtime = Runtime::open({.transport = GetParam(), .timeout = patience});
  const Region region = runtime->acquire({.size = 1_MiB});
  Queue queue = runtime->queue();
  runtime.reset();
  EXPECT_OK(queue.put(region, 0, noise(1_MiB, 1)));
  EXPECT_TRUE(same_bytes(contents(queue, region), noise(1_MiB, 1)));
}

}  // namespace
}  // namespace weft::test
