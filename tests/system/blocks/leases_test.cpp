// Leases of volumes, on each medium.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/system/blocks/site.hpp"

namespace weft::test {
namespace {

class BlockLeases : public testing::TestWithParam<std::string>, protected BlockSite {
 protected:
  BlockLeases() : BlockSite(GetParam()) {}
};

INSTANTIATE_TEST_SUITE_P(, BlockLeases, testing::Values("memory", "directory", "device"), medium_name);

TEST_P(BlockLeases, AClientThatMapsNothingGetsAVolumeToo) {
  const Runtime remote = client_of(fabric, Path::fabric);
  EXPECT_TRUE(all_zero(read_all(remote, remote.acquire({.size = 1_MiB, .block = true}))));
}

TEST_P(BlockLeases, AVolumeThatEndsUnderWritesGivesItsSuccessorOnlyZeros) {
  for (int round = 0; round < 3; ++round) {
    const Region region = acquire(16_MiB, "whole");
    EXPECT_EQ(region.persistent(), GetParam() != "memory");
    EXPECT_TRUE(all_zero(contents(queue, region)));
    EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 1, .block = true}); }), pool_full);

    std::atomic<bool> landed = false;
    std::jthread writer([&] {
      const Bytes bytes = noise(16_MiB - 3, 1);
      Queue own = runtime.queue();
      std::error_code error;
      while (!(error = own.put(region, 1, bytes))) landed = true;
      EXPECT_ERROR(error, lease_ended);
    });
    EXPECT_TRUE(eventually([&] { return landed.load(); }));
    client_of(fabric).release("whole");
    EXPECT_TRUE(all_zero(contents(queue, acquire(16_MiB))));
    writer.join();
    EXPECT_TRUE(await_event(runtime, Event::Kind::lease_lost));
  }
}

TEST_P(BlockLeases, NeighboursKeepTheirOwnBytes) {
  const Region first = acquire(2_MiB), second = acquire(2_MiB + 1);
  EXPECT_OK(queue.put(first, 0, noise(2_MiB, 1)));
  EXPECT_OK(queue.put(second, 0, noise(2_MiB + 1, 2)));
  EXPECT_OK(queue.execute(Operation::discard(first, 0, 2_MiB)));
  EXPECT_OK(queue.execute(Operation::zero(first, 0, 2_MiB)));
  EXPECT_OK(queue.persist(first, 0, 2_MiB));
  EXPECT_TRUE(all_zero(contents(queue, first)));
  EXPECT_TRUE(same_bytes(contents(queue, second), noise(2_MiB + 1, 2)));
}

TEST(BlockPools, EndingOneLeaseCutsOffItsTicketAndNoOtherHolder) {
  BlockSite site("memory");
  const Region kept = site.acquire(1_MiB, "shared");
  std::optional<Region> ending = site.runtime.attach("shared");
  const Runtime stranger = Runtime::open({.service = "", .timeout = patience});
  const Region borrowed = stranger.redeem(ending->ticket());
  EXPECT_OK(stranger.queue().put(borrowed, 0, noise(1_MiB, 1)));
  ending.reset();
  EXPECT_ERROR(stranger.queue({.timeout = 300ms}).put(borrowed, 0, noise(1_MiB, 2)), peer_lost);
  EXPECT_TRUE(same_bytes(contents(site.queue, kept), noise(1_MiB, 1)));
  EXPECT_FALSE(site.runtime.next_event());
}

TEST(BlockPools, ARequestForTheWrongKindSaysSo) {
  BlockSite site("memory");
  const auto refusal = [&](const Runtime& runtime, const Request& request, Errc code) {
    std::string sentence;
    EXPECT_TRUE(failed_with(error_of([&] { runtime.acquire(request); }, &sentence), {code})) << sentence;
    return sentence;
  };
  EXPECT_THAT(refusal(site.runtime, {.size = 1}, Errc::not_found), HasSubstr("block pool"));
  EXPECT_THAT(refusal(site.runtime, {.size = 1, .pool = "disks"}, Errc::not_found),
              HasSubstr("disks is a block pool"));
  EXPECT_THAT(refusal(site.runtime, {.size = 1, .mappable = true, .block = true}, Errc::invalid_argument),
              HasSubstr("never mappable"));
  EXPECT_THAT(refusal(site.runtime, {.size = 1, .persistent = true, .block = true}, Errc::not_found),
              HasSubstr("not persistent"));
  EXPECT_THAT(refusal(Runtime::open(), {.size = 1, .block = true}, Errc::unsupported),
              HasSubstr("weft up --block"));
}

TEST(BlockPools, TheDataPathAllocatesNothing) {
  BlockSite site("memory");
  const Region region = site.acquire(4_MiB);
  Bytes bytes(2_MiB);
  const Layout layout = Layout::strided(8, {{8, 4_KiB}, {128, 16}});
  Chain chain;
  chain.put(chain.load(0), bytes);
  chain.persist(0, 8);
  ASSERT_OK(site.queue.get(region, 0, bytes));
  bool failed = false;
  EXPECT_EQ(allocations_in([&] {
              for (const Operation& operation :
                   {Operation::put(region, 3, bytes), Operation::get(region, 3, bytes),
                    Operation::run(region, chain), Operation::put(region, 0, bytes).region_layout(layout),
                    Operation::zero(region, 1, 1_MiB)}) {
                failed |= site.queue.execute(operation) || site.queue.prepare(operation);
              }
              site.queue.drain();
            }),
            0U);
  EXPECT_FALSE(failed);
}

TEST(BlockPools, AForkedChildLeavesItsParentsConnectionsAlone) {
  BlockSite site("memory");
  const Region region = site.acquire(4_MiB);
  const Bytes bytes = noise(4_MiB, 1);
  ASSERT_OK(site.queue.put(region, 0, Bytes(8)));
  ASSERT_OK(site.queue.prepare(Operation::put(region, 0, bytes)));
  site.queue.submit();
  EXPECT_TRUE(passes(child([&] {
    EXPECT_ERROR(finish_all(site.queue).at(0).error(), forked);
    EXPECT_ERROR(site.queue.put(region, 0, Bytes(8)), forked);
  })));
  EXPECT_OK(finish_all(site.queue).at(0).error());
  EXPECT_TRUE(same_bytes(contents(site.queue, region), bytes));
  EXPECT_FALSE(site.runtime.next_event());
}

TEST(BlockPools, FilesAreServedWhereIoUringIsDisabled) {
  const auto disable = [] {
    std::array<sock_filter, 4> steps{{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog filter{steps.size(), steps.data()};
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
  };
  const ScopedEnvironment talkative(Environment{{"WEFT_LOG", "info"}});
  BlockSite site("directory", disable);
  if (read_file("/proc/self/status").find("Seccomp:") == std::string::npos)
    GTEST_SKIP() << "the kernel has no seccomp";
  EXPECT_THAT(site.agent.process().errors(), HasSubstr("io_uring cannot be used"));
  const Region region = site.acquire(8_MiB + 1);
  EXPECT_OK(site.queue.put(region, 0, noise(8_MiB + 1, 1)));
  EXPECT_OK(site.queue.persist(region, 0, 1));
  EXPECT_TRUE(same_bytes(contents(site.queue, region), noise(8_MiB + 1, 1)));
}

TEST(BlockPools, ADeviceWithForeignDataIsLeftAlone) {
  const TemporaryDirectory folder;
  const std::string device = folder.write("device", "a file system");
  std::filesystem::resize_file(device, 8_MiB);
  EXPECT_THAT(refusal_of(Fabric(), pool_table("disks", "kind = 'block'\ndevice = '" + device + "'")),
              HasSubstr("overwrite = true"));
  EXPECT_THAT(read_file(device), testing::StartsWith("a file system"));
}

}  // namespace
}  // namespace weft::test
