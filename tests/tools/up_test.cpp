#include <csignal>
#include <filesystem>
#include <fstream>

#include "tests/tools/command.hpp"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    std::ifstream status(entry.path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (line == "PPid:\t" + std::to_string(parent)) children.push_back(std::stoi(entry.path().filename()));
    }
  }
  return children;
}

/// A zombie has none.
std::string program_of(pid_t pid) {
  std::error_code gone;
  return fs::read_symlink("/proc/" + std::to_string(pid) + "/exe", gone).filename();
}

class Up : public testing::Test {
 protected:
  Command up(std::vector<std::string> words) const {
    words.insert(words.begin(), "up");
    return weft_command(std::move(words), {{"TMPDIR", temporary.path()}, {"WEFT", program("weft")}});
  }
  Command script(const std::string& text) const { return up({"--", "sh", "-c", text}); }

  bool all_gone(const std::vector<pid_t>& pids) const {
    return fs::is_empty(temporary.path()) &&
           std::all_of(pids.begin(), pids.end(), [](pid_t pid) { return program_of(pid).empty(); });
  }

  const TemporaryDirectory temporary;
};

TEST_F(Up, ACommandGetsAWorkingFabricAndNothingIsLeft) {
  const Result result = run(up({"--memory", "48 mib", "--lease-term", "2s", "--", program("weft"), "pools"}));
  EXPECT_THAT(result, succeeds());
  EXPECT_THAT(result.out, HasSubstr("48 MiB"));
  EXPECT_EQ(result.err, "");
  EXPECT_TRUE(fs::is_empty(temporary.path()));
}

TEST_F(Up, TheCommandGetsItsWordsAndStdinUnchanged) {
  EXPECT_EQ(run(up({"--", "printf", "%s|", "[a,b]", "", "--", "--help", "up"})).out, "[a,b]||--|--help|up|");
  EXPECT_EQ(run(up({"--", "cat"}), "typed").out, "typed");
}

TEST_F(Up, ItsStatusIsTheCommands) {
  EXPECT_EQ(run(script("exit 7")).status, 7);
  EXPECT_EQ(run(script("kill -KILL $$")).status, 128 + SIGKILL);
  EXPECT_THAT(run(up({"--", temporary / "absent"})), fails(127, "cannot run", "absent"));
  EXPECT_TRUE(fs::is_empty(temporary.path()));
}

TEST_F(Up, ASignalGoesToTheCommandWhileTheFabricStillServes) {
  Process process(
      script(R"(trap '"$WEFT" pools >/dev/null && exit 9' TERM; echo ready; while sleep 0.05; do :; done)"));
  process.read_line();
  const auto children = children_of(process.pid());
  EXPECT_EQ(process.stop(), 9) << process.errors();
  EXPECT_TRUE(all_gone(children));
}

TEST_F(Up, KillingItOrItsGroupLeavesNoProcessAndNoDirectory) {
  for (const int whom : {1, -1}) {
    Command command = script("echo ready; exec sleep 600");
    Process process(command);
    process.read_line();
    const auto children = children_of(process.pid());
    ASSERT_EQ(children.size(), 4U) << "a janitor, a service, an agent and the command";
    ::kill(whom * process.pid(), SIGKILL);
    EXPECT_TRUE(eventually([&] { return all_gone(children); }));
  }
}

TEST_F(Up, TheNextRunSweepsUpAfterAKilledJanitorAndSparesALiveRun) {
  Process live(script(R"(echo "$WEFT_CA"; read -r _)"));
  Process doomed(script(R"(echo "$WEFT_CA"; read -r _)"));
  const std::string live_file = live.read_line();
  const std::string doomed_file = doomed.read_line();
  doomed.freeze();
  const auto children = children_of(doomed.pid());
  for (const pid_t child : children) ::kill(child, SIGKILL);
  for (const pid_t child : children) ASSERT_TRUE(eventually([&] { return program_of(child).empty(); }));
  doomed.kill();
  ASSERT_TRUE(fs::exists(doomed_file));

  EXPECT_THAT(run(script("true")), succeeds());
  EXPECT_FALSE(fs::exists(fs::path(doomed_file).parent_path()));
  EXPECT_TRUE(fs::exists(live_file));
}

TEST_F(Up, WithoutACommandItSaysHowToConnectButNotTheToken) {
  const std::string directory = temporary / "it's $(mine)";
  Process process(up({"--dir", directory}));
  std::string advice;
  for (int line = 0; line < 3; ++line) advice += process.read_line() + '\n';
  EXPECT_THAT(run({{"sh", "-c", advice + R"("$0" leases)", program("weft")}}), succeeds());

  const std::string token = read_file(directory + "/admin.token").substr(0, 16);
  EXPECT_THAT(advice + process.errors(), testing::Not(HasSubstr(token)));
  process.signal(SIGINT);
  EXPECT_EQ(process.wait(), 0);
  EXPECT_TRUE(fs::exists(directory + "/weft.db"));
}

TEST_F(Up, ASecondRunInOneDirectoryIsQuietAndStartsEmpty) {
  for (int round = 0; round < 2; ++round) {
    const Result result = run(
        up({"--dir", temporary / "state", "--", program("weft"), "acquire", "--size", "1M", "--name", "r"}));
    EXPECT_THAT(result, succeeds());
    EXPECT_EQ(result.err, "");
  }
}

TEST_F(Up, WithoutACommandItEndsWhenADaemonDies) {
  Process process(up({}));
  process.read_line();
  const auto children = children_of(process.pid());
  const auto daemon =
      std::find_if(children.begin(), children.end(), [](pid_t pid) { return program_of(pid) == "weftd"; });
  ASSERT_NE(daemon, children.end());
  ::kill(*daemon, SIGKILL);
  EXPECT_EQ(process.wait(), 1);
  EXPECT_THAT(process.errors(), HasSubstr("ended with status 137"));
  EXPECT_TRUE(all_gone(children));
}

TEST_F(Up, ItServesThePoolsOfTheConfiguration) {
  const std::string file = temporary.write("weft.toml", "[[pool]]\nname = 'from-file'\nsize = '8M'");
  EXPECT_THAT(run(up({"--config", file, "--", program("weft"), "pools"})).out, HasSubstr("from-file"));
}

TEST_F(Up, AFabricThatCannotStartRunsNothing) {
  EXPECT_THAT(run(up({"--dir", temporary.write("file", ""), "--", "echo", "ran"})),
              fails(1, "did not start"));
}

}  // namespace
}  // namespace weft::test
