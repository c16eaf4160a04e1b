#include "base/host.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <weft/types.hpp>

#include "base/loopback.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace weft::base {
namespace {

TEST(Loopback, IsKnownInEitherFamily) {
  for (const char* address : {"127.0.0.1", "127.0.1.1", "::1", "::ffff:127.0.0.1"})
    EXPECT_TRUE(is_loopback(address)) << address;
  for (const char* address : {"10.0.0.127", "::ffff:10.0.0.1", "fd00::1", "127.example", ""})
    EXPECT_FALSE(is_loopback(address)) << address;
}

TEST(Host, IdentityIsSharedWithinANetworkNamespaceAndNoFurther) {
  const std::string ours = host_identity();
  EXPECT_EQ(test::Process::fork([&] { return host_identity() == ours ? 0 : 1; }).wait(), 0);

  constexpr int forbidden = 77;
  const int status = test::Process::fork([&] {
                       if (!test::enter_new_network()) return forbidden;
                       return host_identity() == ours ? 1 : 0;
                     }).wait();
  if (status == forbidden) GTEST_SKIP() << "this process may not make a network namespace";
  EXPECT_EQ(status, 0);
}

class AvailableMemory : public testing::Test {
 protected:
  AvailableMemory() { write("proc/meminfo", "MemTotal: 9000000 kB\nMemAvailable:    8388608 kB\n"); }

  void write(const std::string& name, std::string_view content) const {
    std::filesystem::create_directories(std::filesystem::path(root / name).parent_path());
    root.write(name, content);
  }

  test::TemporaryDirectory root;
};

TEST_F(AvailableMemory, IsTheKernelsFigureWhereNoGroupHasALimit) {
  write("proc/self/cgroup", "0::/job\n");
  write("sys/fs/cgroup/job/memory.max", "max\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 8_GiB);
}

TEST_F(AvailableMemory, IsBoundedByAnAncestorGroupWhosePageCacheCountsAsRoom) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "9000\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.current", "4000\n");
  write("sys/fs/cgroup/job/memory.stat", "shmem 700\ninactive_file 200\nactive_file 30\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 1230U);
}

TEST_F(AvailableMemory, IsZeroInALegacyGroupOverItsLimit) {
  write("proc/self/cgroup", "5:cpu:/\n4:memory:/job\n");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
  write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "5001\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 0U);
}

}  // namespace
}  // namespace weft::base
