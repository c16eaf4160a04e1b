// The kernel's DAX and CXL drivers under an agent. The tests of `Devices` share one boot, and run in order.
#include <pthread.h>

#include "tests/system/stores/ranks.hpp"
#include "tests/system/stores/site.hpp"

namespace weft::test {
namespace {

using testing::Not;

std::string shell(const std::string& script, const Environment& environment = {}) {
  const Result result = run({{"sh", "-ec", script}, environment});
  EXPECT_EQ(result.status, 0) << script << '\n' << result.err;
  return result.out;
}

class Devices : public testing::Test {
 protected:
  Daemon& start(const std::string& pools) { return fabric.add_agent({.memory = "", .config = pools}); }

  /// All that the service shows, checked against the schemas where they are at hand.
  std::string tree() const {
    const std::string schemas = source_path("../shared/redfish/json-schema");
    return shell("/usr/bin/python3 -B tests/system/control/validate_tree.py --bodies " +
                     (std::filesystem::exists(schemas) ? schemas : ""),
                 fabric.environment());
  }

  Fabric fabric{{.environment = {{"WEFT_TIMEOUT", "60"}}}};
  Runtime runtime = client_of(fabric);
};

TEST_F(Devices, AnAgentServesFarNodesAndLeavesDevicesThatAreNotListedAlone) {
  const Daemon agent(
      {{program("weftd"), "--join", fabric.url(), "--memory", "8M", "--pool", "a", "--far-nodes"},
       fabric.environment()});
  EXPECT_EQ(agent.ready(), "a,a-node1");
  EXPECT_EQ(runtime.acquire({.size = 4_MiB, .tier = Tier::capacity}).node(), 1U);
  EXPECT_THAT(shell("ls /sys/bus/cxl/devices"), Not(HasSubstr("region")));
}

TEST_F(Devices, ListedDevicesAreBroughtOnlinePublishedAndKeepTheirRegions) {
  Daemon& agent = start(pool_table("cxl", "cxl = '0x5C01'\npersistent = true\ntenant = 'admin'") +
                        pool_table("dax", "device = '/dev/dax0.0'\npersistent = true\ntrusted = 'admin'"));
  const Bytes data = noise(100'001, 1);
  for (const char* pool : {"cxl", "dax"}) {
    const Region region = runtime.acquire(
        {.size = data.size(), .mappable = true, .persistent = true, .pool = pool, .name = pool});
    EXPECT_THAT(region.path_reason(), HasSubstr("flushes cache lines"));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(region.data()) % 2_MiB, 0U);
    copy(memory_of(region), data);
    EXPECT_OK(runtime.queue().persist(region, 0, data.size()));
  }
  const std::string shown = tree();
  for (const char* part :
       {"/Memory/mem0", "/Memory/dax0.0", "/Memory/node1", "\"DeviceType\": \"Type3\"",
        "\"AddressRangeType\": \"PMEM\"",
        R"("MemoryDomains": [{"@odata.id": "/redfish/v1/Chassis/cxl/MemoryDomains/cxl"}])"}) {
    EXPECT_THAT(shown, HasSubstr(part));
  }

  // Linux forgets a region at each boot.
  agent.kill();
  shell("ndctl disable-region -b CXL all; cxl destroy-region -f all");
  ASSERT_THAT(shell("ls /sys/bus/cxl/devices"), Not(HasSubstr("region")));
  agent.restart();
  for (const char* name : {"cxl", "dax"}) EXPECT_TRUE(same_bytes(read_kept(runtime, name), data)) << name;
}

TEST_F(Devices, ANamespaceOfAnotherKindIsNotReformatted) {
  shell("ndctl destroy-namespace -f -b CXL all; ndctl create-namespace -b CXL --mode=raw");
  EXPECT_THAT(refusal_of(fabric, pool_table("cxl", "cxl = 'mem0'\noverwrite = true")),
              HasSubstr("left as it is"));
  EXPECT_THAT(shell("ndctl list -N -b CXL"), HasSubstr("raw"));
}

TEST_F(Devices, AWindowLiesOnADaxDevice) {
  const Window window{.path = "/dev/dax0.0", .offset = 512_MiB, .size = 1_MiB};
  const Region first = runtime.map(window);
  const Region second = runtime.map({window.path, window.offset, window.size, 1});
  std::uint64_t previous = 0;
  EXPECT_OK(runtime.queue().fetch_add(second, 0, 3, previous));
  EXPECT_EQ(peek(memory_of(first), 0), 3U);
  EXPECT_THAT(refusal_of(fabric, pool_table("dax", "device = '/dev/dax0.0'")), HasSubstr("is using"));
}

TEST_F(Devices, AMappingOfADaxDeviceTakesNoThreadKey) {
  const auto lowest_free_key = [] {
    pthread_key_t key{};
    EXPECT_EQ(::pthread_key_create(&key, nullptr), 0);
    ::pthread_key_delete(key);
    return key;
  };
  const Region first = runtime.map({.path = "/dev/dax0.0", .offset = 512_MiB, .size = 1_MiB});
  const pthread_key_t before = lowest_free_key();
  const Region second = runtime.map({.path = "/dev/dax0.0", .offset = 516_MiB, .size = 1_MiB});
  EXPECT_EQ(lowest_free_key(), before);
}

TEST_F(Devices, ADeviceThatIsSystemRamIsLeftSo) {
  shell("daxctl reconfigure-device --mode=system-ram --no-online dax0.0");
  EXPECT_THAT(refusal_of(fabric, pool_table("dax", "device = '/dev/dax0.0'")), HasSubstr("system RAM"));
}

TEST(TwoGuests, ExchangeDataAndCountExactlyThroughOneRegion) {
  const char* const rank = ::secure_getenv("RANK");
  ASSERT_NE(rank, nullptr) << "run it by two-guests";
  for (const bool coherent : {false, true}) {
    exchange_and_count({"/sys/bus/pci/devices/0000:00:10.0/resource2", coherent ? 8_MiB : 0, 8_MiB,
                        *rank == '0' ? 0U : 1U, coherent},
                       1000);
  }
}

}  // namespace
}  // namespace weft::test
