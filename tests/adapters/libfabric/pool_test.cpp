// Rings in a pool that two hosts are attached to. A file stands in for its DAX device.
#include <gmock/gmock.h>
#include <sys/mount.h>

#include "tests/adapters/libfabric/node.hpp"
#include "tests/control/vendor.hpp"
#include "tests/system/control/clients.hpp"

namespace weft::test {
namespace {

using testing::ContainsRegex;

// A process is on another host if it sees another kernel.
void boot_anew(const TemporaryDirectory& folder) {
  const std::string identity = folder.write("boot_id", "00000000-0000-0000-0000-000000000001\n");
  ASSERT_EQ(unshare(CLONE_NEWNS), 0);
  ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
  ASSERT_EQ(mount(identity.c_str(), "/proc/sys/kernel/random/boot_id", nullptr, MS_BIND, nullptr), 0);
}

Process start_host(const TemporaryDirectory& folder, const std::string& system) {
  return Process::fork([&] {
    if (system == "B") boot_anew(folder);
    const ScopedEnvironment settings({{"WEFT_SERVICE", hear()},
                                      {"WEFT_CA", hear()},
                                      {"WEFT_TOKEN", hear()},
                                      {"WEFT_FOREIGN_DAX", hear()},
                                      {"WEFT_FOREIGN_SYSTEM", system},
                                      {"WEFT_FABRIC_ADDRESS", "10.77.0.1"},
                                      {"FI_WEFT_POOL", "Box.1"},
                                      {"WEFT_STATS", "1"}});
    {
      const Node node({.wait = FI_WAIT_FD});
      say(node.name());
      node.meet(hear());
      for (const std::size_t size : telling_sizes) {
        const Bytes sent = noise(size, size);
        Bytes received(size);
        must(fi_recv(node.ep, received.data(), size, nullptr, 0, nullptr));
        must(fi_send(node.ep, sent.data(), size, nullptr, 0, nullptr));
        fi_cq_tagged_entry entry{};
        for (int i = 0; i < 2; ++i) must(fi_cq_sread(node.cq, &entry, 1, nullptr, 60'000));
        EXPECT_TRUE(same_bytes(received, sent));
      }
    }
    // For the figures, which are printed at exit.
    std::exit(testing::Test::HasFailure() ? 1 : 0);
    return 0;
  });
}

void check_rings(bool second_host_has_the_device) {
  ASSERT_TRUE(enter_new_network());
  ASSERT_EQ(
      run({{"sh", "-ec", "PATH=$PATH:/sbin; ip link set lo up; ip address add 10.77.0.1/32 dev lo"}}).status,
      0);
  const TemporaryDirectory folder;
  const std::string device = "Box.1=" + folder.write("dax", std::string(8_MiB, 'x'));
  std::array hosts{start_host(folder, "A"), start_host(folder, "B")};

  const Fabric fabric({.config = control::sunfish_toml});
  control::Vendor vendor(control::small_fabric());
  vendor.join(control::Web(control::config_for(fabric)));
  for (Process& host : hosts) {
    host.write(fabric.url() + '\n' + fabric.ca_file() + '\n' + fabric.token() + '\n' +
               (&host == &hosts[0] || second_host_has_the_device ? device : "") + '\n');
  }
  const std::string first = hosts[0].read_line();
  hosts[0].write(hosts[1].read_line() + '\n');
  hosts[1].write(first + '\n');
  for (Process& host : hosts) {
    EXPECT_TRUE(passes(host));
    EXPECT_THAT(
        host.errors(),
        ContainsRegex(second_host_has_the_device
                          ? "sent bytes ring=[0-9]{7} single_copy=0 verbs=0 fabric=0;"
                          : "a slower path leads.*no DAX device.*sent bytes ring=0 .* fabric=[0-9]{7};"));
  }
  EXPECT_TRUE(eventually([&] { return vendor.made().empty(); })) << "the rings have gone back to the pool";
}

TEST(AttachedPool, CarriesRingsBetweenHostsAndTheFabricStandsInForAHostWithoutIt) {
  if (!passes(child([] { ASSERT_TRUE(enter_new_network()); })))
    GTEST_SKIP() << "it needs a network namespace";
  for (const bool both : {true, false}) EXPECT_TRUE(passes(child([&] { check_rings(both); })));
}

}  // namespace
}  // namespace weft::test
