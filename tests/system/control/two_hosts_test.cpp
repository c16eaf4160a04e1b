// `weftd --join` between two network namespaces, which stand for two hosts.
#include "tests/system/control/clients.hpp"

namespace weft::control {
namespace {

using test::Command;
using testing::HasSubstr;

/// A network namespace, which lasts as long as the process that sits in it.
class Host {
 public:
  /// `maker` runs the rest of its command line in the new namespace.
  explicit Host(std::vector<std::string> maker)
      : keeper_(Command{with(std::move(maker), {"sh", "-c", "echo && exec cat"})}) {
    keeper_.read_line();
  }

  std::string pid() const { return std::to_string(keeper_.pid()); }

  std::vector<std::string> inside(const std::vector<std::string>& argv) const {
    return with({"nsenter", "--target", pid(), "--user", "--net", "--preserve-credentials"}, argv);
  }

  void shell(const std::string& script) const {
    const test::Result result = test::run({inside({"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; " + script})});
    if (result.status != 0) throw std::runtime_error(result.err);
  }

 private:
  static std::vector<std::string> with(std::vector<std::string> first, const std::vector<std::string>& rest) {
    first.insert(first.end(), rest.begin(), rest.end());
    return first;
  }

  test::Process keeper_;
};

TEST(TwoHosts, JoinedMemoryIsReachedOverTheFabricAndCannotBeMapped) {
  std::optional<Host> head;
  std::optional<Host> node;
  try {
    head.emplace(std::vector<std::string>{"unshare", "--user", "--map-root-user", "--net"});
    node.emplace(head->inside({"unshare", "--net"}));
    head->shell("ip link add wire type veth peer name wire netns " + node->pid());
  } catch (const std::exception& error) {
    GTEST_SKIP() << "cannot make two joined network namespaces: " << error.what();
  }
  head->shell("ip address add 10.77.0.1/24 dev wire; ip link set wire up; ip link set lo up");
  node->shell("ip address add 10.77.0.2/24 dev wire; ip link set wire up; ip link set lo up");
  EXPECT_TRUE(eventually([&] {
    const auto is_up = [](const Host& host) {
      return test::read_file("/proc/" + host.pid() + "/net/route").find("wire") != std::string::npos;
    };
    return is_up(*head) && is_up(*node);
  }));

  const test::TemporaryDirectory directory;
  const test::Daemon service(
      {head->inside({test::program("weftd"), "--dir", directory.path(), "--listen", "0.0.0.0:8443"}),
       patient().environment});
  const test::Environment environment{{"WEFT_SERVICE", "https://10.77.0.1:8443"},
                                      {"WEFT_CA", directory / "ca.pem"},
                                      {"WEFT_TOKEN", test::read_file(directory / "admin.token")},
                                      {"WEFT_TIMEOUT", "30s"},
                                      {"FI_PROVIDER", "tcp"},
                                      {"FI_TCP_IFACE", ""}};
  const test::Daemon agent({node->inside({test::program("weftd"), "--join", "10.77.0.1:8443", "--memory",
                                          "64M", "--pool", "node7"}),
                            environment});
  const auto hold = [&](const Host& host, const char* kind) {
    return test::run({host.inside({test::test_program("control_holder"), kind, "once"}), environment});
  };

  const test::Result remote = hold(*head, "any");
  EXPECT_EQ(remote.out, "node7 fabric\n") << remote.err;
  const std::string counters = test::read_file("/proc/" + node->pid() + "/net/dev");
  EXPECT_GT(std::stoull(counters.substr(counters.find("wire:") + 5)), 1_MiB);
  EXPECT_THAT(hold(*head, "mappable").err,
              HasSubstr("4 MiB of mappable memory: node7 is reachable only over the fabric"));
  EXPECT_EQ(hold(*node, "mappable").out, "node7 mapped\n");
}

}  // namespace
}  // namespace weft::control
