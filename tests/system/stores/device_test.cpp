// Pools that carve their leases from one device.
#include <fstream>

#include "tests/system/stores/site.hpp"

namespace weft::test {
namespace {

class Device : public testing::Test {
 protected:
  std::string pool(const std::string& keys) const {
    return pool_table("dax", "device = '" + path + "'\n" + keys);
  }
  Daemon& start(const std::string& keys) { return fabric.add_agent({.memory = "", .config = pool(keys)}); }
  void overwrite(std::streamoff offset, const std::string& text) const {
    std::fstream(path, std::ios::in | std::ios::out).seekp(offset) << text;
  }

  TemporaryDirectory folder;
  std::string path = zeroed_file(folder, "device", 8_MiB);
  Fabric fabric;
  Runtime runtime = client_of(fabric);
};

TEST_F(Device, ForeignDataIsOverwrittenOnlyOnRequestAndAPoolNever) {
  overwrite(1_MiB, "a file system");
  const std::string before = read_file(path);
  EXPECT_THAT(refusal_of(fabric, pool("")), HasSubstr("overwrite = true"));
  EXPECT_TRUE(read_file(path) == before);

  Daemon& agent = start("overwrite = true\npersistent = true\ntenant = 'admin'");
  write_kept(runtime, "table", noise(100, 1));
  agent.restart();
  EXPECT_TRUE(same_bytes(read_kept(runtime, "table"), noise(100, 1)));
  agent.kill();
  EXPECT_THAT(refusal_of(fabric, pool("overwrite = true")), HasSubstr("holds the persistent region `table`"));
  const std::string start_of_magic = read_file(path).substr(0, 1);
  overwrite(0, "#");
  EXPECT_THAT(refusal_of(fabric, pool("overwrite = true")), HasSubstr("header of the pool"));
  overwrite(0, start_of_magic);
  overwrite(4096 + 16, "#");
  EXPECT_THAT(refusal_of(fabric, pool("overwrite = true\npersistent = true")), HasSubstr("slot 0"));
  overwrite(8, "\2");
  EXPECT_THAT(refusal_of(fabric, pool("overwrite = true")), HasSubstr("has version 2"));
}

TEST_F(Device, MistakesInThePoolAreNamed) {
  EXPECT_THAT(refusal_of(fabric, pool("size = '8M'")), HasSubstr("has room for 6 MiB"));
  EXPECT_THAT(refusal_of(fabric, pool("directory = '/tmp'")), HasSubstr("only one of"));
  EXPECT_THAT(refusal_of(fabric, pool("node = 0")), HasSubstr("do not apply"));
  EXPECT_THAT(refusal_of(fabric, pool_table("p", "size = 1\npersistent = true")),
              HasSubstr("needs a `directory`"));
  EXPECT_THAT(refusal_of(fabric, pool_table("p", "size = 1\ntenant = 'a'")), HasSubstr("apply only to"));
  EXPECT_THAT(refusal_of(fabric, pool_table("p", "cxl = 'none'")), HasSubstr("cxl list"));
  EXPECT_THAT(refusal_of(fabric, pool_table("p", "device = 'missing'")), HasSubstr("No such file"));
}

TEST_F(Device, AnAccountThatIsNotTrustedGoesThroughTheServer) {
  start("trusted = 'ann, bob'");
  std::string sentence;
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 1, .mappable = true}); }, &sentence), no_path);
  EXPECT_THAT(sentence, HasSubstr("`trusted`"));
  const Region region = runtime.acquire({.size = 100, .name = "guarded"});
  EXPECT_NE(region.path(), Path::mapped);
  EXPECT_THAT(region.path_reason(), HasSubstr("DAX device"));
  EXPECT_FALSE(region.persistent());
  EXPECT_OK(runtime.queue().put(region, 0, noise(100, 1)));
  EXPECT_TRUE(same_bytes(read_kept(runtime, "guarded"), noise(100, 1)));
  EXPECT_ERROR(error_of([&] { runtime.attach("guarded", {.mappable = true}); }), no_path);
  EXPECT_ERROR(error_of([&] { runtime.redeem(region.ticket(), {.mappable = true}); }), no_path);
}

TEST_F(Device, TheServerItselfWithholdsTheDescriptor) {
  start(pool_table("plain", "size = '4M'"));
  const Region guarded = runtime.acquire({.size = 8, .pool = "dax"});
  const Region plain = runtime.acquire({.size = 8, .pool = "plain"});
  // The guarded lease's token, in a ticket that has the server's local rail.
  std::string ticket = plain.ticket();
  const std::string key = R"("Token":")";
  ticket.replace(ticket.find(key) + key.size(), 32,
                 guarded.ticket().substr(guarded.ticket().find(key) + key.size(), 32));
  std::string sentence;
  EXPECT_ERROR(error_of([&] { runtime.redeem(ticket, {.mappable = true}); }, &sentence), unsupported);
  EXPECT_THAT(sentence, HasSubstr("the memory server says"));
}

TEST_F(Device, ATenantsDeviceServesNobodyElse) {
  start("tenant = 'ann'");
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 1}); }), denied);
}

TEST_F(Device, LeasesAreWholeAlignedGranules) {
  start("tenant = 'admin'");
  std::vector<std::optional<Region>> regions(3);
  for (auto& region : regions) {
    region = runtime.acquire({.size = 1, .mappable = true});
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(region->data()) % 2_MiB, 0U);
    EXPECT_EQ(std::exchange(*region->data(), std::byte{1}), std::byte{0});
  }
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 1}); }), pool_full);
  regions[0].reset();
  regions[2].reset();
  std::string sentence;
  EXPECT_TRUE(eventually(
      [&] { return error_of([&] { runtime.acquire({.size = 4_MiB}); }, &sentence) == Errc::out_of_memory; }));
  EXPECT_THAT(sentence, HasSubstr("in one piece"));
}

TEST_F(Device, ARangeThatIsMappedFromBeforeARestartIsNobodyElses) {
  Daemon& agent = start("tenant = 'admin'");
  std::optional old = runtime.acquire({.size = 2_MiB, .mappable = true});
  agent.restart();
  {
    const Region fresh = runtime.acquire({.size = 4_MiB, .mappable = true});
    fill(memory_of(*old), 1);
    EXPECT_TRUE(all_zero(memory_of(fresh)));
    EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 1}); }), out_of_memory);
  }
  old.reset();
  EXPECT_TRUE(eventually([&] { return !error_of([&] { runtime.acquire({.size = 6_MiB}); }); }));
}

}  // namespace
}  // namespace weft::test
