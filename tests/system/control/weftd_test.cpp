// weftd as an operator meets it: its command line, files, certificates and tree.
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "tests/system/control/clients.hpp"

namespace weft::control {
namespace {

using testing::HasSubstr;
using testing::Not;

test::Command weftd(std::vector<std::string> arguments, const test::Environment& environment = {}) {
  arguments.insert(arguments.begin(), test::program("weftd"));
  return {arguments, environment};
}

testing::AssertionResult fails_saying(const test::Command& command, const std::string& phrase) {
  const test::Result result = test::run(command);
  if ((result.status == 1 || result.status == 2) && result.err.find(phrase) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << result.status << ": " << result.err;
}

TEST(Weftd, BothRolesExitCleanlyOnEitherSignal) {
  for (const int signal : {SIGTERM, SIGINT}) {
    test::Fabric fabric(patient());
    test::Daemon& agent = fabric.add_agent();
    connect(fabric)->acquire({.size_bytes = 1_MiB});
    for (test::Daemon* daemon : {&agent, &fabric.service()}) {
      daemon->process().signal(signal);
      EXPECT_EQ(daemon->process().wait(), 0);
    }
  }
}

TEST(Weftd, BadCommandLinesNameTheCause) {
  const test::TemporaryDirectory directory;
  test::Fabric fabric(patient());
  const test::Environment credentials = fabric.environment();
  const std::string taken = fabric.url().substr(fabric.url().find("//") + 2);
  EXPECT_TRUE(fails_saying(weftd({}), "--dir DIR or --join URL"));
  EXPECT_TRUE(fails_saying(weftd({"--dir", directory.path(), "--listen", "127.0.0.1:70000"}), "HOST:PORT"));
  EXPECT_TRUE(fails_saying(weftd({"--dir", directory.path(), "--listen", taken}), "already in use"));
  EXPECT_TRUE(fails_saying(weftd({"--dir", directory.path(), "--lease-term", "1ms"}), "lease term"));
  EXPECT_TRUE(fails_saying(weftd({"--dir", fabric.state_dir()}), "another weftd"));
  EXPECT_TRUE(fails_saying(weftd({"--join", fabric.url()}, credentials), "--memory SIZE"));
  EXPECT_TRUE(fails_saying(weftd({"--join", fabric.url(), "--memory", "1M"}), "WEFT_TOKEN"));
  EXPECT_TRUE(fails_saying(weftd({"--join", fabric.url(), "--memory", "1M", "--pool", "a/b"}, credentials),
                           "cannot name a pool"));
  EXPECT_TRUE(fails_saying(
      weftd({"--join", fabric.url(), "--memory", "1M", "--address", "0.0.0.0"}, credentials), "one address"));
}

TEST(Weftd, ServesThePoolsOfItsConfiguration) {
  test::Fabric fabric(patient());
  const test::Daemon& agent = fabric.add_agent(
      {.memory = "", .config = "[[pool]]\nname = 'b'\nsize = '4M'\n[[pool]]\nname = 'a'\nsize = '8M'\n"});
  EXPECT_EQ(agent.ready(), "b,a");
  const auto client = connect(fabric);
  EXPECT_EQ(client->acquire({.size_bytes = 8_MiB}).pool, "a");
  EXPECT_EQ(client->acquire({.size_bytes = 4_MiB}).pool, "b");
}

TEST(Weftd, ComesBackAtItsUrlWithoutBeingToldAPort) {
  const test::TemporaryDirectory directory;
  test::Daemon service(weftd({"--dir", directory / "made/on demand"}));
  const std::string url = service.ready();
  service.restart();
  EXPECT_EQ(service.ready(), url);
}

TEST(Weftd, RaisesItsDescriptorLimit) {
  test::Fabric fabric(patient());
  rlimit limit{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &limit), 0);
  limit.rlim_cur = 64;
  test::Daemon& agent = fabric.add_agent({.before_exec = [limit] { ::setrlimit(RLIMIT_NOFILE, &limit); }});
  ASSERT_EQ(::prlimit(agent.process().pid(), RLIMIT_NOFILE, nullptr, &limit), 0);
  EXPECT_EQ(limit.rlim_cur, limit.rlim_max);
}

TEST(Security, WrongTokenAuthorityOrNameIsRefused) {
  test::Fabric fabric(patient());
  const test::Fabric stranger;
  const auto with = [&](std::string base::Config::*field, const std::string& value) {
    base::Config config = config_for(fabric);
    config.*field = value;
    return [config] { connect_to_service(config, {}); };
  };
  EXPECT_TRUE(refuses(with(&base::Config::token, stranger.token()), Errc::denied, {"WEFT_TOKEN"}));
  EXPECT_TRUE(refuses(with(&base::Config::ca_file, stranger.ca_file()), Errc::denied, {"WEFT_CA"}));
  EXPECT_TRUE(refuses(with(&base::Config::ca_file, ""), Errc::denied, {"WEFT_CA"}));
  EXPECT_TRUE(refuses(with(&base::Config::ca_file, fabric.state_dir() + "/none"), Errc::bad_configuration,
                      {"WEFT_CA"}));
  // The same listener, by an address that its certificate does not name.
  const std::string alias = "https://[::ffff:127.0.0.1]" + fabric.url().substr(fabric.url().rfind(':'));
  if (std::filesystem::exists("/proc/net/if_inet6")) {
    EXPECT_TRUE(refuses(with(&base::Config::service, alias), Errc::denied, {"certificate"}));
  }
  test::Environment wrong = fabric.environment();
  wrong["WEFT_TOKEN"] = stranger.token();
  EXPECT_TRUE(
      fails_saying(weftd({"--join", fabric.url(), "--memory", "1M"}, wrong), "token is missing or wrong"));
  EXPECT_TRUE(connect(fabric)->pools().empty());
}

TEST(Security, SecretsStayOutOfTheStoreAndTheLogs) {
  test::FabricOptions options = patient();
  options.environment["WEFT_LOG"] = "debug";
  test::Fabric fabric(options);
  test::Daemon& agent = fabric.add_agent();
  const Lease lease = connect(fabric)->acquire({.size_bytes = 1, .name = "not a secret"});
  EXPECT_EQ(fabric.service().process().stop(), 0);

  const std::string written = test::read_file(fabric.state_dir() + "/weft.db") +
                              fabric.service().process().errors() + agent.process().errors();
  EXPECT_THAT(written,
              testing::AllOf(HasSubstr("not a secret"), HasSubstr("is available"),
                             Not(HasSubstr(fabric.token())), Not(HasSubstr(lease.descriptor.token.hex()))));
  for (const char* file : {"/admin.token", "/ca.key", "/weft.db"}) {
    struct stat status {};
    ASSERT_EQ(::stat((fabric.state_dir() + file).c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 0777, 0600U) << file;
  }
}

TEST(Security, RemovingTheTokenFileReplacesTheToken) {
  test::Fabric fabric(patient());
  const base::Config before = config_for(fabric);
  std::filesystem::remove(fabric.state_dir() + "/admin.token");
  fabric.service().restart();
  EXPECT_TRUE(refuses([&] { connect_to_service(before, {}); }, Errc::denied));
  EXPECT_NO_THROW(connect(fabric));
}

}  // namespace
}  // namespace weft::control
