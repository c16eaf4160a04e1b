// `weftd --join` between two network namespaces, which stand for two hosts.
#include "tests/support/hosts.hpp"
#include "tests/system/control/clients.hpp"

namespace weft::control {
namespace {

using test::Host;
using testing::HasSubstr;

TEST(TwoHosts, JoinedMemoryIsReachedOverTheFabricAndCannotBeMapped) {
  std::optional<test::TwoHosts> hosts;
  try {
    hosts.emplace();
  } catch (const std::exception& error) {
    GTEST_SKIP() << "cannot make two joined network namespaces: " << error.what();
  }
  const Host& head = hosts->head;
  const Host& node = hosts->node;

  const test::TemporaryDirectory directory;
  const test::Daemon service(
      {head.inside({test::program("weftd"), "--dir", directory.path(), "--listen", "0.0.0.0:8443"}),
       patient().environment});
  const test::Environment environment{{"WEFT_SERVICE", "https://10.77.0.1:8443"},
                                      {"WEFT_CA", directory / "ca.pem"},
                                      {"WEFT_TOKEN", test::read_file(directory / "admin.token")},
                                      {"WEFT_TIMEOUT", "30s"},
                                      {"FI_PROVIDER", "tcp"},
                                      {"FI_TCP_IFACE", ""}};
  const test::Daemon agent({node.inside({test::program("weftd"), "--join", "10.77.0.1:8443", "--memory",
                                         "64M", "--pool", "node7"}),
                            environment});
  const auto hold = [&](const Host& host, const char* kind, const char* work = "once") {
    return test::run({host.inside({test::test_program("control_holder"), kind, work}), environment});
  };

  const test::Result remote = hold(head, "any");
  EXPECT_EQ(remote.out, "node7 fabric\n") << remote.err;
  EXPECT_EQ(remote.err, "") << "nothing has fallen back";
  const std::string counters = test::read_file("/proc/" + node.pid() + "/net/dev");
  EXPECT_GT(std::stoull(counters.substr(counters.find("wire:") + 5)), 1_MiB);
  EXPECT_THAT(std::stoul(hold(head, "any", "row").out), testing::AllOf(testing::Ge(256), testing::Lt(280)))
      << "gaps stay off a wire between hosts";
  EXPECT_THAT(hold(head, "mappable").err,
              HasSubstr("4 MiB of mappable memory: node7 is reachable only over the fabric"));
  EXPECT_EQ(hold(node, "mappable").out, "node7 mapped\n");
}

}  // namespace
}  // namespace weft::control
