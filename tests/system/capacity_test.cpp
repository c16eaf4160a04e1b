// A pool that claims more than is behind it refuses a lease, and what it does lease is really there.
#include <sched.h>
#include <sys/mount.h>

#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

// Gives the calling process a mount namespace of its own, with 8 MiB of tmpfs on `directory`.
void mount_small_tmpfs(const std::string& directory) {
  const auto check = [](int result) {
    if (result != 0) throw std::system_error(errno, std::generic_category(), "cannot mount a tmpfs");
  };
  const std::string user = std::to_string(::geteuid()), group = std::to_string(::getegid());
  if (::unshare(CLONE_NEWNS) != 0) {
    check(::unshare(CLONE_NEWUSER | CLONE_NEWNS));
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", user + ' ' + user + " 1");
    write_file("/proc/self/gid_map", group + ' ' + group + " 1");
  }
  check(::mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr));
  check(::mount("tmpfs", directory.c_str(), "tmpfs", 0, "size=8m"));
}

std::string pool_config(std::uint64_t size, const std::string& more = {}) {
  return "[[pool]]\nname = \"boastful\"\nsize = \"" + std::to_string(size) + "\"\n" + more + '\n';
}

std::uint64_t host_bytes(const std::string& field) { return proc_bytes(read_file("/proc/meminfo"), field); }

void expect_refusal(const Runtime& runtime, std::uint64_t size, const std::string& cause) {
  std::string sentence;
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = size}); }, &sentence), out_of_memory) << sentence;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, sentence);
}

void expect_every_byte_usable(const Runtime& runtime, const Region& region) {
  Queue queue = runtime.queue();
  EXPECT_OK(queue.put(region, 0, noise(region.size(), 1)));
  EXPECT_TRUE(same_bytes(contents(queue, region), noise(region.size(), 1)));
}

ON_EACH_PATH(Capacity);

TEST_P(Capacity, SmallFileSystemRefusesAtAcquireAndNeverAtFirstTouch) {
  const TemporaryDirectory directory;
  const auto mount = [&] { mount_small_tmpfs(directory.path()); };
  if (const Verdict may_mount = passes(child(mount)); !may_mount) GTEST_SKIP() << may_mount.message();

  Fabric fabric;
  fabric.add_agent({.memory = "",
                    .config = pool_config(64_MiB, "directory = \"" + directory.path() + '"'),
                    .before_exec = mount});
  const Runtime runtime = open_client(fabric, GetParam());
  // Together they ask for more than the pool claims, so a refusal that kept its share would show.
  for (int attempt = 0; attempt < 3; ++attempt) expect_refusal(runtime, 32_MiB, directory.path());

  const Region untouched = runtime.acquire({.size = 6_MiB});
  expect_refusal(runtime, 4_MiB, directory.path());
  expect_every_byte_usable(runtime, untouched);
}

TEST_P(Capacity, RequiredHugePagesThatTheHostLacksAreRefused) {
  const std::uint64_t size = host_bytes("Hugetlb:") + 4_MiB;
  if (read_file("/proc/sys/vm/nr_overcommit_hugepages") != "0\n")
    GTEST_SKIP() << "this host adds huge pages on demand";
  Fabric fabric;
  fabric.add_agent({.memory = "", .config = pool_config(2 * size, "huge_pages = \"require\"")});
  expect_refusal(open_client(fabric, GetParam()), size, "huge");
}

TEST_P(Capacity, PoolLargerThanTheHostRefusesWhatTheHostCannotGive) {
  const std::uint64_t host = host_bytes("MemTotal:") + host_bytes("SwapTotal:");
  Fabric fabric;
  // Should the server try all the same, the kernel kills it and not a bystander.
  fabric.add_agent({.memory = "", .config = pool_config(4 * host), .before_exec = [] {
                      write_file("/proc/self/oom_score_adj", "1000");
                    }});
  const Runtime runtime = open_client(fabric, GetParam());
  expect_refusal(runtime, 2 * host, "memory");
  expect_every_byte_usable(runtime, runtime.acquire({.size = 4_MiB}));
}

}  // namespace
}  // namespace weft::test
