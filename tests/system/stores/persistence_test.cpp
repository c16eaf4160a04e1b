// Named persistent regions outlast every process, and go only when they are released.
#include <linux/magic.h>
#include <sys/vfs.h>

#include <sstream>

#include "tests/system/stores/site.hpp"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

using Persistence = StoreTest;
INSTANTIATE_TEST_SUITE_P(, Persistence, media(), medium_name);

const Bytes data = noise(100'001, 1);

Region acquire_soon(const Runtime& runtime, const Request& request) {
  std::optional<Region> region;
  EXPECT_TRUE(eventually([&] { return !error_of([&] { region = runtime.acquire(request); }); }));
  return std::move(region.value());
}

TEST_P(Persistence, ANamedRegionOutlastsTheAgentTheServiceAndBoth) {
  Daemon& agent = start(fabric);
  write_kept(client_of(fabric), "a \"näme\"", data);
  const auto intact = [&] { return same_bytes(read_kept(client_of(fabric), "a \"näme\""), data); };
  agent.restart();
  EXPECT_TRUE(intact());
  fabric.service().restart();
  EXPECT_TRUE(intact());
  agent.kill();
  fabric.service().restart();
  agent.restart();
  EXPECT_TRUE(intact());
}

TEST_P(Persistence, AServiceThatHasLostItsStoreLearnsTheRegionsAgain) {
  Daemon& agent = start(fabric);
  write_kept(client_of(fabric), "table", data);
  fabric.service().kill();
  for (const char* file : {"/weft.db", "/weft.db-wal", "/weft.db-shm"}) fs::remove(fabric.state_dir() + file);
  fabric.service().restart();
  const Runtime runtime = client_of(fabric);
  ASSERT_TRUE(eventually([&] { return !error_of([&] { runtime.attach("table"); }); }));
  EXPECT_TRUE(same_bytes(read_kept(runtime, "table"), data));
  agent.restart();
  EXPECT_TRUE(same_bytes(read_kept(runtime, "table"), data));
}

TEST_P(Persistence, AnOldStoreGivesWayToWhatThePoolHolds) {
  start(fabric);
  const Runtime runtime = client_of(fabric);
  write_kept(runtime, "table", noise(8, 2));
  fabric.service().kill();
  fs::copy(fabric.state_dir(), folder / "backup");
  fabric.service().restart();
  runtime.release("table");
  write_kept(runtime, "table", data);
  fabric.service().kill();
  fs::remove_all(fabric.state_dir());
  fs::copy(folder / "backup", fabric.state_dir());
  fabric.service().restart();
  EXPECT_TRUE(same_bytes(read_kept(runtime, "table"), data));
}

TEST_P(Persistence, ARepeatedRequestGetsTheRegionThatItMadeBeforeARestart) {
  Daemon& agent = start(fabric);
  const auto acquire = [&](const std::string& id) {
    return run({{"/usr/bin/python3", "-c", R"(
import json, os, ssl, sys, urllib.request as http
body = json.dumps({"RequestId": sys.argv[1], "SizeBytes": 8, "Name": "table", "Persistent": True}).encode()
request = http.Request(os.environ["WEFT_SERVICE"] + "/redfish/v1/CompositionService/Actions/Oem/Weft.Acquire", body,
                       {"X-Auth-Token": os.environ["WEFT_TOKEN"], "Content-Type": "application/json"})
tls = http.HTTPSHandler(context=ssl.create_default_context(cafile=os.environ["WEFT_CA"]))
print(json.load(http.build_opener(http.ProxyHandler({}), tls).open(request))["MemoryChunkInfo"]))",
                 id},
                fabric.environment()});
  };
  const Result first = acquire("one");
  ASSERT_EQ(first.status, 0) << first.err;
  agent.restart();
  EXPECT_EQ(acquire("one").out, first.out);
  EXPECT_THAT(acquire("two").err, HasSubstr("409"));
}

TEST_P(Persistence, ANameStaysTakenWhileItsAgentIsAway) {
  Daemon& agent = start(fabric);
  fabric.add_agent();
  const Runtime runtime = client_of(fabric);
  write_kept(runtime, "table", data);
  ASSERT_EQ(agent.process().stop(), 0);
  fabric.service().restart();
  std::string sentence;
  EXPECT_ERROR(error_of([&] { runtime.attach("table"); }, &sentence), service_unavailable);
  EXPECT_THAT(sentence, HasSubstr("persistent pool store"));
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 1, .name = "table"}); }), name_taken);
  agent.restart();
  EXPECT_TRUE(same_bytes(read_kept(runtime, "table"), data));
}

TEST_P(Persistence, ARegionWhoseNameIsTakenElsewhereIsKeptUnderAnother) {
  Daemon& first = start(fabric);
  write_kept(client_of(fabric), "table", data);
  ASSERT_EQ(first.process().stop(), 0);
  Fabric other;
  other.add_agent();
  const Region rival = client_of(other).acquire({.size = 1, .name = "table"});
  start(other);
  const std::string listing = run({{program("weft"), "leases"}, other.environment()}).out;
  const std::size_t at = listing.find("recovered-");
  ASSERT_NE(at, std::string::npos) << listing;
  EXPECT_TRUE(same_bytes(read_kept(client_of(other), listing.substr(at, 42)), data));
}

TEST_P(Persistence, ARegionFollowsItsStoreToAPoolOfAnotherName) {
  Daemon& agent = start(fabric);
  const Runtime runtime = client_of(fabric);
  write_kept(runtime, "table", data);
  agent.kill();
  fabric.add_agent({.memory = "", .config = pool("renamed")});
  EXPECT_EQ(runtime.attach("table").pool(), "renamed");
  EXPECT_TRUE(same_bytes(read_kept(runtime, "table"), data));
}

TEST_P(Persistence, ANamedRegionIsKeptAlsoIfItsRequestOnlyNamesThePool) {
  Daemon& agent = start(fabric);
  const Runtime runtime = client_of(fabric);
  EXPECT_TRUE(runtime.acquire({.size = 100, .pool = "store", .name = "table"}).persistent());
  agent.restart();
  EXPECT_EQ(runtime.attach("table").size(), 100U);
}

TEST_P(Persistence, ABackupInAnotherPoolNeverStandsInForTheOriginal) {
  Daemon& agent = start(fabric);
  const Runtime runtime = client_of(fabric);
  write_kept(runtime, "table", data);
  const TemporaryDirectory backup;
  fs::copy(folder.path(), backup.path(), fs::copy_options::recursive);
  std::string table = pool("backup");
  table.replace(table.find(folder.path()), folder.path().size(), backup.path());
  Daemon& other = fabric.add_agent({.memory = "", .config = table});
  ASSERT_TRUE(eventually([&] { return fabric.service().process().errors().find("stand in") != table.npos; }));
  ASSERT_OK(runtime.queue().store(runtime.attach("table"), 0, 42UL));

  ASSERT_EQ(agent.process().stop(), 0);
  fabric.service().restart();
  other.restart();
  EXPECT_ERROR(error_of([&] { runtime.attach("table"); }), service_unavailable);
  agent.restart();
  EXPECT_EQ(peek(read_kept(runtime, "table"), 0), 42U);
}

TEST_P(Persistence, AReleaseOutlastsAStartWithoutTheVolume) {
  Daemon& agent = start(fabric);
  const Runtime runtime = client_of(fabric);
  write_kept(runtime, "table", data);
  agent.kill();
  runtime.release("table");
  const TemporaryDirectory empty;
  const std::string keys = "persistent = true\nsize = '16M'\ndirectory = '" + empty.path() + "'";
  ASSERT_EQ(fabric.add_agent({.memory = "", .config = pool_table("store", keys)}).process().stop(), 0);
  agent.restart();
  EXPECT_ERROR(error_of([&] { runtime.attach("table"); }), not_found);
}

TEST_P(Persistence, WhatIsReleasedOrHasNoNameLeavesZerosAndNeverReturns) {
  Daemon& agent = start(fabric);
  const Runtime runtime = client_of(fabric);
  write_kept(runtime, "early", data);
  write_kept(runtime, "late", data);
  runtime.release("early");
  {
    const Region nameless = runtime.acquire({.size = 8_MiB, .mappable = true, .persistent = true});
    fill(memory_of(nameless), 2);
    agent.kill();
  }
  runtime.release("late");
  agent.restart();
  for (const char* name : {"early", "late"}) EXPECT_ERROR(error_of([&] { runtime.attach(name); }), not_found);
  EXPECT_TRUE(all_zero(read_all(runtime, acquire_soon(runtime, {.size = 16_MiB, .persistent = true}))));
  if (GetParam() == "directory") {
    EXPECT_TRUE(eventually([&] { return fs::is_empty(folder / "regions"); }));
  }
}

TEST_P(Persistence, RegionsFromBeforeARestartStillCount) {
  Daemon& agent = start(fabric);
  const Runtime runtime = client_of(fabric);
  write_kept(runtime, "large", noise(10_MiB, 1));
  agent.restart();
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 8_MiB, .persistent = true}); }), pool_full);
  write_kept(runtime, "rest", noise(6_MiB, 2));
  EXPECT_TRUE(same_bytes(read_kept(runtime, "large"), noise(10_MiB, 1)));
}

TEST_P(Persistence, OneAgentHasAStoreAtATime) {
  start(fabric);
  EXPECT_THAT(refusal_of(fabric, pool("second")), HasSubstr("another pool or program is using"));
}

TEST_P(Persistence, NeitherKindOfMemoryStandsInForTheOther) {
  fabric.add_agent({.memory = "4M"});
  const Runtime runtime = client_of(fabric);
  std::string sentence;
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 1, .persistent = true}); }, &sentence), not_found);
  EXPECT_THAT(sentence, HasSubstr("--persistent"));
  start(fabric);
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 8_MiB}); }), pool_full);
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 1, .persistent = true, .pool = "pool0"}); }),
               not_found);
  EXPECT_ERROR(error_of([] { Runtime::open().acquire({.size = 1, .persistent = true}); }), unsupported);
}

/// The kernel's count for the mapping that starts here.
std::uint64_t dirty_kib(const void* start) {
  std::ostringstream address;
  address << '\n' << std::hex << reinterpret_cast<std::uintptr_t>(start) << '-';
  const std::string maps = read_file("/proc/self/smaps");
  const std::size_t at = maps.find(address.str());
  return std::stoull(maps.substr(maps.find("Shared_Dirty:", at) + 13)) +
         std::stoull(maps.substr(maps.find("Private_Dirty:", at) + 14));
}

// Killing a process cannot show this, since the page cache outlives it.
TEST_P(Persistence, APersistWritesThePagesBackOnEachPath) {
  start(fabric);
  const Runtime near = client_of(fabric);
  const Runtime far = client_of(fabric, Path::fabric);
  const Region mapped = near.acquire({.size = 64_KiB, .mappable = true, .persistent = true, .name = "pages"});
  EXPECT_THAT(mapped.path_reason(), HasSubstr("writes pages back"));
  struct statfs system {};
  ASSERT_EQ(statfs(folder.path().c_str(), &system), 0);
  for (const Runtime* runtime : {&near, &far}) {
    const Region region = runtime->attach("pages");
    fill(memory_of(mapped), 1);
    // From the last byte of the first page to the first byte of the last.
    ASSERT_OK(runtime->queue().persist(region, 4095, 56_KiB + 2));
    // tmpfs has nowhere to write them.
    EXPECT_EQ(dirty_kib(mapped.data()), system.f_type == TMPFS_MAGIC ? 64U : 0U);
  }
}

class Directory : public testing::Test {
 protected:
  Result up(const std::string& script) const {
    return run({{program("weft"), "up", "--dir", folder.path(), "--", "sh", "-ec", script},
                {{"WEFT", program("weft")}}});
  }
  fs::path file(const std::string& extension) const {
    for (const auto& entry : fs::directory_iterator(folder / "persistent")) {
      if (entry.path().extension() == extension) return entry;
    }
    throw std::runtime_error("there is no " + extension);
  }
  void SetUp() override {
    const Result result =
        up("$WEFT acquire --persistent --size 1M --name notes; echo hello | $WEFT put notes -");
    ASSERT_EQ(result.status, 0) << result.err;
  }

  TemporaryDirectory folder;
};

TEST_F(Directory, WeftUpKeepsItsRegionsAcrossRunsAndLeavesOtherFilesAlone) {
  const std::string other = folder.write("persistent/mine.label", "mine");
  const Result result = up("$WEFT get notes - --size 6");
  EXPECT_EQ(result.out, "hello\n");
  EXPECT_EQ(result.err, "");
  EXPECT_EQ(read_file(other), "mine");
}

TEST_F(Directory, DataWithADamagedLabelKeepsItsNameOrIsServedUnderAnother) {
  write_file(file(".label"), "{\"Vers");
  EXPECT_EQ(up("$WEFT get notes - --size 6").out, "hello\n");
  for (const char* name : {"weft.db", "weft.db-wal", "weft.db-shm"}) fs::remove(folder / name);
  const Result result = up("$WEFT get recovered-" + file(".data").stem().string() + " - --size 6");
  EXPECT_EQ(result.out, "hello\n");
  EXPECT_THAT(result.err, HasSubstr("is damaged"));
}

TEST_F(Directory, ANewerLabelOrAShortFileStopsTheAgentAndLosesNothing) {
  const std::string label = read_file(file(".label"));
  write_file(file(".label"), R"({"Version": 2})");
  EXPECT_THAT(up("true").err, HasSubstr("has version 2"));
  write_file(file(".label"), label);
  fs::resize_file(file(".data"), 4096);
  EXPECT_THAT(up("true").err, HasSubstr("cut short"));
  fs::resize_file(file(".data"), 1_MiB);
  EXPECT_EQ(up("$WEFT get notes - --size 6").out, "hello\n");
}

}  // namespace
}  // namespace weft::test
