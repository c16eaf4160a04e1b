#include "base/config.hpp"

#include <unistd.h>

#include <filesystem>

#include "base/config_keys.hpp"
#include "tests/base/refusal.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/files.hpp"

namespace weft::base {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using test::ScopedEnvironment;

template <class... Words>
auto is_bad(const Words&... words) {
  return test::refuses(Errc::bad_configuration, words...);
}

class Configuration : public testing::Test {
 protected:
  void SetUp() override { fs::current_path(folder.path()); }
  void TearDown() override { fs::current_path(start); }

  Config load(std::string_view text) const { return load_config(folder.write("chosen.toml", text)); }
  auto loading(const std::string& text) const {
    return [this, text] { load(text); };
  }

  const fs::path start = fs::current_path();
  const test::TemporaryDirectory folder;
};

TEST_F(Configuration, EveryKeyIsRead) {
  folder.write("token", "\xEF\xBB\xBFsesame\r\n");
  const Config config = load(R"(
    service = "https://127.0.0.1:7"
    ca = "ca.pem"
    token_file = "token"
    transport = "fabric"
    timeout = 0.5
    log = "debug"
    [fabric]
    provider = "tcp"
    address = "127.0.0.2"
    one_sided = false
    one_sided_min = 4096
    strict_registration = true
    [daemon]
    lease_term = "2 min"
    max_names = 3
    quota = "1.5G"
    [[pool]]
    name = "near"
    size = "1G"
    node = 0
    [[pool]]
    name = "far"
    size = 8192
    directory = "/dev/shm"
    huge_pages = "never")");
  EXPECT_EQ(config.service, "https://127.0.0.1:7");
  EXPECT_EQ(config.ca_file, folder / "ca.pem");
  EXPECT_EQ(config.token, "sesame");
  EXPECT_EQ(config.transport, Path::fabric);
  EXPECT_EQ(config.timeout, 500ms);
  EXPECT_EQ(config.log_level, LogLevel::debug);
  EXPECT_THAT(config.fabric, testing::FieldsAre("tcp", "127.0.0.2", testing::IsEmpty(), false, 4096U, true));
  EXPECT_EQ(config.daemon.lease_term, 2min);
  EXPECT_EQ(config.daemon.max_names, 3U);
  EXPECT_EQ(config.daemon.quota_bytes, 1536_MiB);
  std::vector<std::tuple<std::string, std::uint64_t, std::optional<unsigned>, std::string, HugePages>> pools;
  for (const PoolConfig& pool : config.pools)
    pools.emplace_back(pool.name, pool.size_bytes, pool.node, pool.directory, pool.huge_pages);
  EXPECT_THAT(pools, testing::ElementsAre(
                         testing::FieldsAre("near", 1_GiB, 0U, "", HugePages::prefer),
                         testing::FieldsAre("far", 8192U, std::nullopt, "/dev/shm", HugePages::never)));
}

TEST_F(Configuration, AFileAsWindowsSavesAndPeopleTypeItWorks) {
  const Config config = load(
      "\xEF\xBB\xBFTransport = \" Mapped \"\r\n[Daemon]\r\nlease-term = '5 S'\r\n"
      "[pool]\r\nname = 'a'\r\nSize = '4 gib'");
  EXPECT_EQ(config.transport, Path::mapped);
  EXPECT_EQ(config.daemon.lease_term, 5s);
  EXPECT_EQ(config.pools.at(0).size_bytes, 4_GiB);
}

TEST_F(Configuration, VariablesBeatTheFile) {
  const ScopedEnvironment variables({{"WEFT_SERVICE", "https://127.0.0.1:9"},
                                     {"WEFT_TOKEN", "mine\n"},
                                     {"WEFT_TRANSPORT", "auto"},
                                     {"WEFT_FABRIC_ONE_SIDED_MIN", "1k"},
                                     {"WEFT_FABRIC_STRICT_REGISTRATION", "1"}});
  const Config config = load("service = 'x'\ntoken_file = 'absent'\ntransport = 'fabric'\ntimeout = 9");
  EXPECT_EQ(config.service, "https://127.0.0.1:9");
  EXPECT_EQ(config.token, "mine");
  EXPECT_EQ(config.transport, std::nullopt);
  EXPECT_EQ(config.fabric.one_sided_min_bytes, 1024U);
  EXPECT_TRUE(config.fabric.strict_registration);
  EXPECT_EQ(config.timeout, 9s);
}

TEST_F(Configuration, ABlankServiceVariableAsksForThisHostsMemory) {
  const ScopedEnvironment variables({{"WEFT_SERVICE", " "}, {"WEFT_TIMEOUT", " "}});
  const Config config = load("service = 'x'\ntimeout = 9");
  EXPECT_EQ(config.service, "");
  EXPECT_EQ(config.timeout, 9s);
}

TEST_F(Configuration, AnUnknownKeyNamesItsLineAndTheNearestKey) {
  EXPECT_THAT(loading("\n\ntimout = 1"), is_bad("chosen.toml, line 3", "`timout`", "`timeout`"));
  EXPECT_THAT(loading("[[pools]]\nname = 'a'"), is_bad("line 1", "`pool`"));
  EXPECT_THAT(loading("[fabric]\nprovder = 'tcp'"), is_bad("line 2", "`provider`"));
  EXPECT_THAT(loading("lease_term = 1"), is_bad("belongs under [daemon]"));
  EXPECT_THAT(loading("token = 'x'"), is_bad("`token_file`"));
}

TEST_F(Configuration, ABadValueNamesItsLineOrVariable) {
  EXPECT_THAT(loading("\ntimeout = 0"), is_bad("line 2", "more than zero"));
  EXPECT_THAT(loading("log = ['info']"), is_bad("line 1", "`log`"));
  EXPECT_THAT(loading("log = 'off'\nLOG = 'info'"), is_bad("twice"));
  EXPECT_THAT(loading("[daemon]\nquota = 4G"), is_bad("line 2", "quotes"));
  EXPECT_THAT(loading("[daemon]\nquota = 4.0"), is_bad("line 2", "not a size"));
  EXPECT_THAT(loading("[daemon]\nmax_names = -1"), is_bad("line 2", "whole number"));
  EXPECT_THAT(loading("[[pool]]\nname = 'a'"), is_bad("line 1", "`size`"));
  EXPECT_THAT(loading("[[pool]]\nname = '../a'\nsize = 1"), is_bad("line 2", "cannot name a pool"));
  EXPECT_THAT(loading("pool = [{name = 'a', size = 1}, {name = 'a', size = 1}]"), is_bad("two pools"));
  EXPECT_THAT(loading("token_file = 'absent'"), is_bad("`token_file`", "No such file"));
  EXPECT_THAT([] { load_config("absent.toml"); }, is_bad("absent.toml", "No such file"));
  const ScopedEnvironment variables(test::Environment{{"WEFT_TRANSPORT", "pigeon"}});
  EXPECT_THAT(loading(""), is_bad("WEFT_TRANSPORT", "mapped, fabric"));
}

TEST_F(Configuration, ATokenCannotCarryAHeader) {
  const ScopedEnvironment variables(test::Environment{{"WEFT_TOKEN", "sesame\r\nHost: other"}});
  EXPECT_THAT(loading(""), is_bad("WEFT_TOKEN"));
  EXPECT_THAT(loading(""), testing::ThrowsMessage<Error>(testing::Not(testing::HasSubstr("sesame"))));
}

TEST_F(Configuration, SizeAndNestingAreBounded) {
  EXPECT_THAT([] { load_config("/dev/zero"); }, is_bad("256 KiB"));
  std::string dotted;
  for (int i = 0; i < 100'000; ++i) dotted += "a.";
  EXPECT_THAT(loading(dotted + "a = 1"), is_bad("line 1", "4096"));
  EXPECT_THAT(loading("a = " + std::string(4000, '[')), is_bad("line 1"));
  EXPECT_THAT(loading(std::string("\xFF\xFEl\0o\0g\0", 8)), is_bad("UTF-8"));
}

TEST_F(Configuration, TheWorkingDirectoryComesBeforeTheUsersFolder) {
  const ScopedEnvironment variables({{"WEFT_CONFIG", ""}, {"XDG_CONFIG_HOME", folder.path()}});
  fs::create_directory("weft");
  folder.write("weft/weft.toml", "service = 'mine'\ntimeout = 1");
  EXPECT_EQ(load_config().service, "mine");
  folder.write("weft.toml", "timeout = 2");
  EXPECT_EQ(load_config().timeout, 2s);
}

TEST_F(Configuration, AFileThatNobodyChoseCannotRedirectATokenOrOpenAPort) {
  const ScopedEnvironment variables(test::Environment{{"WEFT_CONFIG", ""}});
  for (const char* text : {"service = 'x'", "ca = 'x'", "token_file = 'x'", "fabric.address = 'x'",
                           "fabric.provider = 'x'", "pool = {name = 'a', size = 1, directory = 'x'}"}) {
    folder.write("weft.toml", text);
    EXPECT_THAT([] { load_config(); }, is_bad("WEFT_CONFIG=./weft.toml")) << text;
  }
}

TEST_F(Configuration, AnotherUsersFileInTheWorkingDirectoryIsIgnored) {
  const ScopedEnvironment variables({{"WEFT_CONFIG", ""}, {"XDG_CONFIG_HOME", folder.path()}});
  if (::chown(folder.write("weft.toml", "timeout = 2").c_str(), ::geteuid() + 1, -1) != 0) {
    GTEST_SKIP() << "only root can make another user's file";
  }
  EXPECT_NE(load_config().file, "./weft.toml");
}

TEST(ConfigurationManual, NamesEveryKeyAndVariable) {
  const std::string manual = test::read_file(test::source_path("docs/configuration.md"));
  for (const ConfigKey& key : config_keys()) {
    EXPECT_THAT(manual, testing::HasSubstr("`" + std::string(key.name) + "`"));
    if (key.variable != nullptr) {
      EXPECT_THAT(manual, testing::HasSubstr(key.variable));
    }
  }
}

}  // namespace
}  // namespace weft::base
