// weft's host on Linux's own target: the lab's subsystem by its address, and leases through the agent.
#include <fcntl.h>

#include "tests/system/clients.hpp"
#include "tests/system/stores/site.hpp"

namespace weft::test {
namespace {

const std::string lab_nqn = "nqn.2014-08.org.example:lab";
const std::string host_nqn = "nqn.2014-08.org.example:host";

/// In the target's folder of configfs, with the lab's subsystem in $S.
std::string configure(const std::string& script) {
  const Result result =
      run({{"sh", "-ec", "cd /sys/kernel/config/nvmet; S=$PWD/subsystems/" + lab_nqn + "; " + script}});
  EXPECT_EQ(result.status, 0) << script << ": " << result.err;
  return result.out;
}

/// The target goes around the page cache, so this does too.
Bytes on_device(std::size_t size) {
  const base::Fd device(::open("/dev/ram0", O_RDONLY | O_DIRECT));
  const std::unique_ptr<std::byte, decltype(&std::free)> aligned(
      static_cast<std::byte*>(std::aligned_alloc(4096, size)), std::free);
  EXPECT_EQ(::pread(device.get(), aligned.get(), size, 0), static_cast<ssize_t>(size));
  return {aligned.get(), aligned.get() + size};
}

class LinuxTarget : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override { target.rdma = GetParam(); }
  std::string port() const { return GetParam() ? "ports/2" : "ports/1"; }

  const Runtime runtime = Runtime::open({.timeout = 20s});
  Queue queue = runtime.queue({.timeout = patience});
  NvmeTarget target{.address = "192.0.2.1", .host_nqn = host_nqn};
};

INSTANTIATE_TEST_SUITE_P(, LinuxTarget, testing::Bool(),
                         [](const auto& way) { return way.param ? "rdma" : "tcp"; });

TEST_P(LinuxTarget, BytesAreOnTheBackingDevice) {
  target.header_digests = target.data_digests = !target.rdma;
  const Region region = runtime.connect(target);
  EXPECT_EQ(std::tuple(region.size(), region.block_size()), std::tuple(256_MiB, 512U));
  Bytes expected = noise(2_MiB, GetParam() ? 1 : 2);
  ASSERT_OK(queue.put(region, 0, expected));
  ASSERT_OK(queue.put(region, 777, noise(5000, 3)));
  copy(std::span(expected).subspan(777), noise(5000, 3));
  ASSERT_OK(queue.execute(Operation::zero(region, 100'001, 300'000)));
  copy(std::span(expected).subspan(100'001), Bytes(300'000));
  EXPECT_EQ(
      cost_of(queue, [&] { EXPECT_OK(queue.execute(Operation::discard(region, 2_MiB, 1_MiB))); }).messages,
      1U);
  ASSERT_OK(queue.persist(region, 0, 2_MiB));
  EXPECT_TRUE(same_bytes(on_device(2_MiB), expected));
  Bytes back(2_MiB);
  EXPECT_OK(queue.get(region, 0, back));
  EXPECT_TRUE(same_bytes(back, expected));
}

TEST_P(LinuxTarget, ThatGoesAwayAndComesBackLosesNoWrite) {
  const Region region = runtime.connect(target);
  for (std::uint64_t round = 0; round < 2; ++round) {
    const Bytes bytes = noise(4_MiB, 5 + round);
    for (std::uint64_t at = 0; at < bytes.size(); at += 16_KiB)
      ASSERT_OK(queue.prepare(Operation::put(region, at, std::span(bytes).subspan(at, 16_KiB)).tag(at)));
    queue.submit();
    configure("rm " + port() + "/subsystems/*");
    EXPECT_TRUE(await_event(runtime, Event::Kind::peer_gone));
    configure("ln -s $S " + port() + "/subsystems/");
    const std::vector<Completion> completions = finish_all(queue);
    ASSERT_EQ(completions.size(), 256U);
    for (const Completion& completion : completions) ASSERT_OK(completion.error());
    ASSERT_OK(queue.persist(region, 0, 4_MiB));
    EXPECT_TRUE(same_bytes(on_device(4_MiB), bytes));
  }
}

TEST_P(LinuxTarget, FailsOverToItsOtherAddress) {
  configure("mkdir ports/9; for name in trtype adrfam traddr; do cat " + port() +
            "/addr_$name >ports/9/addr_$name; done; "
            "echo 4430 >ports/9/addr_trsvcid; ln -s $S ports/9/subsystems/");
  target.address += ":4430, 192.0.2.1";
  target.nqn = lab_nqn;
  const Region region = runtime.connect(target);
  EXPECT_THAT(region.path_reason(), HasSubstr(":4430"));
  const Bytes bytes = noise(4_MiB, 8);
  ASSERT_OK(queue.prepare(Operation::put(region, 0, bytes)));
  queue.submit();
  configure("rm ports/9/subsystems/*; rmdir ports/9");
  EXPECT_OK(finish_all(queue).at(0).error());
  EXPECT_TRUE(same_bytes(on_device(4_MiB), bytes));
}

TEST_P(LinuxTarget, TellsOfANewNamespaceByAnEvent) {
  const Region region = runtime.connect(target);
  for (const char* change : {"truncate -s 1M /dev/shm/second; mkdir $S/namespaces/2; cd $S/namespaces/2; "
                             "echo -n /dev/shm/second >device_path; echo 1 >buffered_io; echo 1 >enable",
                             "rmdir $S/namespaces/2"}) {
    configure(change);
    EXPECT_THAT(await_event(runtime, Event::Kind::path_changed).value().text,
                HasSubstr("namespaces have changed"));
  }
}

TEST(LinuxTargetWithKeys, TakesEachHashAndGroupAndProvesItsOwnKey) {
  const Runtime runtime = Runtime::open({.timeout = 2 * patience});
  const auto new_key = [](int transformation) {
    return run({{"nvme", "gen-dhchap-key", "--nqn", host_nqn, "--hmac", std::to_string(transformation)}}).out;
  };
  const std::string host = "hosts/" + host_nqn;
  configure("echo 0 >$S/attr_allow_any_host; mkdir " + host + "; ln -s $PWD/" + host + " $S/allowed_hosts/");
  NvmeTarget target{.address = "192.0.2.1", .nqn = lab_nqn, .host_nqn = host_nqn};
  for (const auto& [hash, group, transformation] :
       std::initializer_list<std::tuple<const char*, const char*, int>>{{"sha256", "null", 0},
                                                                        {"sha384", "ffdhe2048", 2},
                                                                        {"sha512", "ffdhe3072", 3},
                                                                        {"sha256", "ffdhe4096", 1}}) {
    target.key = new_key(transformation);
    target.controller_key = transformation == 0 ? "" : new_key(transformation);
    const auto set = [&](const char* name, const std::string& value) {
      if (!value.empty())
        write_file("/sys/kernel/config/nvmet/" + host + "/dhchap_" + name, value.substr(0, value.find('\n')));
    };
    set("key", target.key);
    set("ctrl_key", target.controller_key);
    set("hash", std::string("hmac(") + hash + ")");
    set("dhgroup", group);
    Bytes bytes(512);
    std::string sentence;
    EXPECT_OK(error_of([&] { EXPECT_OK(runtime.queue().get(runtime.connect(target), 0, bytes)); }, &sentence))
        << hash << ' ' << group << ": " << sentence;
  }
  target.controller_key = new_key(0);
  EXPECT_ERROR(error_of([&] { runtime.connect(target); }), denied);
  target.key = new_key(0);
  target.controller_key = "";
  EXPECT_ERROR(error_of([&] { runtime.connect(target); }), denied);
  configure("rm $S/allowed_hosts/*; rmdir " + host + "; echo 1 >$S/attr_allow_any_host");
}

TEST(NvmetAgent, CarvesADeviceOutlivesAKillAndCutsOffWhatEnds) {
  configure("dd if=/dev/zero of=/dev/ram0 bs=1M count=2 oflag=direct");
  const std::string before = configure("ls subsystems hosts ports");
  Fabric fabric({.lease_term = "10min"});
  Daemon& agent =
      fabric.add_agent({.memory = "",
                        .config = "[nvme]\ntarget = 'nvmet'\nport = 4440\n[fabric]\naddress = '192.0.2.1'\n" +
                                  pool_table("disks", "kind = 'block'\ndevice = '/dev/ram0'")});
  const Runtime runtime = client_of(fabric);
  Queue queue = runtime.queue();
  const Region region = runtime.acquire({.size = 2_MiB, .persistent = true, .block = true, .name = "disk"});
  EXPECT_THAT(region.path_reason(), HasSubstr("NVMe/RDMA"));
  EXPECT_TRUE(all_zero(contents(queue, region)));
  ASSERT_OK(queue.put(region, 0, noise(2_MiB, 1)));
  ASSERT_OK(queue.persist(region, 0, 2_MiB));
  const Bytes device = on_device(4_MiB);
  EXPECT_TRUE(same_bytes(std::span(device).last(2_MiB), noise(2_MiB, 1)));

  agent.kill();
  EXPECT_TRUE(same_bytes(contents(queue, region), noise(2_MiB, 1))) << "the kernel goes on serving";
  agent.restart();
  EXPECT_TRUE(same_bytes(contents(queue, region), noise(2_MiB, 1)));

  const Runtime stranger = Runtime::open({.timeout = patience});
  const Region borrowed = stranger.redeem(region.ticket());
  runtime.release("disk");
  EXPECT_ERROR(queue.put(region, 0, noise(512, 2)), lease_ended);
  EXPECT_TRUE(failed_with(stranger.queue({.timeout = 2s}).put(borrowed, 0, noise(512, 2)),
                          {Errc::peer_lost, Errc::timed_out}));
  EXPECT_TRUE(all_zero(contents(queue, runtime.acquire({.size = 2_MiB, .block = true}))));
  EXPECT_EQ(agent.process().stop(), 0);
  EXPECT_EQ(configure("ls subsystems hosts ports"), before);
}

}  // namespace
}  // namespace weft::test
