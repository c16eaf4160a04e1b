#include "base/topology.hpp"

#include <hwloc.h>
#include <linux/filter.h>
#include <linux/mempolicy.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>

#include "base/fd.hpp"
#include "tests/base/refusal.hpp"
#include "tests/support/process.hpp"

namespace weft::base {
namespace {

using testing::ElementsAre;

hwloc_topology* synthetic(const char* description) {
  hwloc_topology* topology = nullptr;
  hwloc_topology_init(&topology);
  EXPECT_EQ(hwloc_topology_set_synthetic(topology, description), 0);
  EXPECT_EQ(hwloc_topology_load(topology), 0);
  return topology;
}

/// Two sockets of two CPUs. Nodes 0 and 2 are large, and 1 and 3 small.
hwloc_topology* two_sockets() { return synthetic("pack:2 [numa(memory=64GiB)] [numa(memory=16GiB)] pu:2"); }

void set_figure(hwloc_topology* topology, hwloc_memattr_id_t id, unsigned index, std::uint64_t value) {
  hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(topology, index);
  hwloc_location from{.type = HWLOC_LOCATION_TYPE_CPUSET, .location = {.cpuset = node->cpuset}};
  EXPECT_EQ(hwloc_memattr_set_value(topology, id, node, &from, 0, value), 0);
}

std::vector<unsigned> order(const Topology& topology, Tier tier, unsigned cpu) {
  std::vector<unsigned> indexes;
  for (const Node& node : topology.rank(tier, cpu)) indexes.push_back(node.index);
  return indexes;
}

TEST(Topology, TheFirmwaresFiguresRankTheTiers) {
  hwloc_topology* machine = two_sockets();
  set_figure(machine, HWLOC_MEMATTR_ID_LATENCY, 0, 90);
  set_figure(machine, HWLOC_MEMATTR_ID_LATENCY, 1, 130);
  set_figure(machine, HWLOC_MEMATTR_ID_BANDWIDTH, 0, 100'000);
  set_figure(machine, HWLOC_MEMATTR_ID_BANDWIDTH, 1, 400'000);
  const Topology topology(machine);
  EXPECT_THAT(order(topology, Tier::latency, 1), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(order(topology, Tier::bandwidth, 1), ElementsAre(1, 0, 2, 3));
  EXPECT_EQ(topology.rank(Tier::latency, 1).front().latency_ns, 90U);
}

TEST(Topology, WithoutFiguresLocalityAndKindDecide) {
  hwloc_topology* machine = two_sockets();
  for (const unsigned index : {1, 3})
    hwloc_get_numanode_obj_by_os_index(machine, index)->subtype = ::strdup("HBM");
  const Topology topology(machine);
  EXPECT_THAT(order(topology, Tier::any, 3), ElementsAre(2, 3, 0, 1));
  EXPECT_THAT(order(topology, Tier::bandwidth, 3), ElementsAre(3, 2, 1, 0));
  EXPECT_THAT(order(topology, Tier::capacity, 3), ElementsAre(2, 0, 3, 1));
}

TEST(Topology, AnExpanderIsTheCapacityTierHoweverSmall) {
  EXPECT_THAT(order(Topology(two_sockets()), Tier::capacity, 3), ElementsAre(3, 1, 2, 0));
}

TEST(Topology, ANodeThatIsFasterThanHomeIsNoExpander) {
  hwloc_topology* machine = synthetic("pack:1 [numa(memory=64GiB)] [numa(memory=16GiB)] pu:2");
  set_figure(machine, HWLOC_MEMATTR_ID_BANDWIDTH, 0, 100'000);
  set_figure(machine, HWLOC_MEMATTR_ID_BANDWIDTH, 1, 400'000);
  EXPECT_THAT(order(Topology(machine), Tier::capacity, 0), ElementsAre(0, 1));
}

TEST(Topology, DistancesOrderTheRemoteNodes) {
  hwloc_topology* machine = synthetic("pack:3 [numa(memory=8GiB)] pu:1");
  std::array<hwloc_obj_t, 3> nodes{};
  for (unsigned i = 0; i < nodes.size(); ++i) nodes[i] = hwloc_get_numanode_obj_by_os_index(machine, i);
  std::array<hwloc_uint64_t, 9> distances{10, 32, 21, 32, 10, 21, 21, 21, 10};
  auto* table = hwloc_distances_add_create(
      machine, nullptr, HWLOC_DISTANCES_KIND_FROM_OS | HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  ASSERT_EQ(hwloc_distances_add_values(machine, table, nodes.size(), nodes.data(), distances.data(), 0), 0);
  ASSERT_EQ(hwloc_distances_add_commit(machine, table, 0), 0);
  EXPECT_THAT(order(Topology(machine), Tier::latency, 0), ElementsAre(0, 2, 1));
}

void* map(const Fd& file) {
  return ::mmap(nullptr, 1_MiB, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
}

Fd memory_file() {
  Fd file(::memfd_create("bound", 0));
  EXPECT_EQ(::ftruncate(file.get(), 1_MiB), 0);
  return file;
}

TEST(Topology, BindingASharedMappingBindsEveryMappingOfTheFile) {
  const Fd file = memory_file();
  const unsigned node = Topology::host().rank(Tier::any).front().index;
  Topology::host().bind(map(file), 1_MiB, node);

  int policy = 0;
  if (::syscall(SYS_get_mempolicy, &policy, nullptr, 0, map(file), MPOL_F_ADDR) != 0) {
    GTEST_SKIP() << "the kernel or the container offers no memory policies";
  }
  EXPECT_EQ(policy, MPOL_BIND);
}

TEST(Topology, BindingToANodeThatIsNotThereIsRefused) {
  EXPECT_THAT([] { Topology::host().bind(map(memory_file()), 1_MiB, 9999); },
              test::refuses(Errc::invalid_argument, "node 9999"));
}

TEST(Topology, BindingIsLeftOutWhereMbindIsForbiddenOrMissing) {
  for (const unsigned refusal : {EPERM, ENOSYS}) {
    auto child = test::Process::fork([&] {
      std::array<sock_filter, 4> steps{{
          BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mbind, 0, 1),
          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | refusal),
          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      }};
      const sock_fprog filter{steps.size(), steps.data()};
      if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
          ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        return 77;
      }
      Topology::host().bind(map(memory_file()), 1_MiB, Topology::host().rank(Tier::any).front().index);
      return 0;
    });
    if (child.wait() == 77) GTEST_SKIP() << "this process may not filter its own system calls";
    EXPECT_EQ(child.wait(), 0) << child.errors();
  }
}

}  // namespace
}  // namespace weft::base
