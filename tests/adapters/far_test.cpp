// Programs under `weft run --far`.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "tests/support/fabric.hpp"
#include "tests/support/userfault.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

class RunFar : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_userfaultfd(true)) GTEST_SKIP() << no_userfaultfd;
    fabric.add_agent({.memory = "512M"});
  }

  Command far(const Words& command, const Words& options = {"--local", "4M"}) const {
    Words words{program("weft"), "run", "--far"};
    for (const Words& more : {options, {"--"}, command}) words.insert(words.end(), more.begin(), more.end());
    return {words, fabric.environment() +
                       Environment{{"WEFT_TRANSPORT", "fabric"}, {"LC_ALL", "C"}, {"WEFT_TIMEOUT", "30s"}}};
  }
  Command scene(const std::string& name) const { return far({test_program("unaware_far"), name}); }

  std::uint64_t leased_mebibytes() const {
    std::uint64_t bytes = 0;
    for (const auto& lease :
         nlohmann::json::parse(run({{program("weft"), "leases", "--json"}, fabric.environment()}).out))
      bytes += lease.at("size_bytes").get<std::uint64_t>();
    return bytes >> 20;
  }

  Fabric fabric;
};

// GNU sort reads all of its input into one block, and has threads merge it.
TEST_F(RunFar, ARealProgramWithFourTimesItsLocalMemoryIsRightAndStaysWithinIt) {
  const TemporaryDirectory folder;
  {
    std::mt19937_64 random(1);
    std::ofstream input(folder / "input");
    for (int line = 0; line < 32'000; ++line)
      input << random() << std::string(4000 + random() % 400, static_cast<char>('a' + line % 26)) << '\n';
  }
  // The shell reads the program's peak while that still waits to write its last line.
  const std::string script =
      R"(mkfifo "$0/pipe"; sort -S 200M --parallel=2 "$0/input" > "$0/pipe" & exec 3< "$0/pipe"
      head -c 130000000 <&3 > "$0/$1"; awk '/VmHWM/ { print $2 }' /proc/$!/status; cat <&3 >> "$0/$1"; wait $!; rm "$0/pipe")";
  const Result plain = run({{"sh", "-ec", script, folder.path(), "expected"}, {{"LC_ALL", "C"}}});
  const Result paged = run(far({"sh", "-ec", script, folder.path(), "output"}, {"--local", "32M"}), {}, 5min);
  ASSERT_EQ(paged.status, 0) << paged.err;
  EXPECT_EQ(paged.err, "");
  EXPECT_EQ(run({{"cmp", folder / "expected", folder / "output"}}).status, 0);
  EXPECT_GE(std::stoul(plain.out) >> 10, 4 * 32U);
  EXPECT_LE(std::stoul(paged.out) >> 10, 32 + 16U);
  EXPECT_EQ(leased_mebibytes(), 0U);
}

TEST_F(RunFar, ThreadsForksAndSystemCallsWork) {
  for (const char* name : {"threads", "system_calls", "forks"}) {
    const Result result = run(scene(name));
    EXPECT_EQ(result.out + result.err, "fine\n") << name;
    EXPECT_EQ(leased_mebibytes(), 0U);
  }
}

TEST_F(RunFar, AChildThatExecsGivesItsCopyBack) {
  Process parent(scene("fork_and_exec"));
  ASSERT_EQ(parent.read_line(), "waiting");
  EXPECT_TRUE(eventually([&] { return leased_mebibytes() < 32; }));
  EXPECT_EQ(parent.finish("\n").out, "fine\n");
}

TEST_F(RunFar, ADaemonThatClosesEveryDescriptorKeepsItsMemory) {
  Process front(scene("daemonise"));
  ASSERT_EQ(front.read_line(), "waiting");
  EXPECT_EQ(front.wait(), 0);
  front.write("\n");
  EXPECT_EQ(front.read_line(), "fine");
  EXPECT_TRUE(eventually([&] { return leased_mebibytes() == 0; }));
}

TEST_F(RunFar, RunningOutIsAFailedAllocation) {
  const Result result = run(scene("exhaust"));
  EXPECT_EQ(result.out, "fine\n");
  EXPECT_THAT(result.err, HasSubstr("no pool can give 4 GiB"));
}

TEST_F(RunFar, TheLossOfItsOneCopyIsSigbusAndOneLine) {
  Process holder(scene("hold"));
  ASSERT_EQ(holder.read_line(), "waiting");
  fabric.agent().kill();
  const Result result = holder.finish("\n");
  EXPECT_EQ(result.status, 128 + SIGBUS);
  EXPECT_THAT(result.err, testing::MatchesRegex("weft: the far memory at [^\n]* is lost: [^\n]*peer lost\n"));
}

TEST_F(RunFar, WithTwoCopiesItOutlivesAServer) {
  fabric.add_agent();
  Process holder(
      far({test_program("unaware_far"), "hold"}, {"--local", "4M", "--copies", "2", "--pool", "pool0"}));
  ASSERT_EQ(holder.read_line(), "waiting");
  fabric.agent().kill();
  EXPECT_EQ(holder.finish("\n").out, "fine\n");
}

TEST_F(RunFar, WithoutItsBrokerAProcessIsKilledAndReadsNoZeros) {
  Process front(far({"sh", "-c", "echo $PPID; (\"$0\" hold; echo $?); true", test_program("unaware_far")}));
  const pid_t broker = std::stoi(front.read_line());
  ASSERT_EQ(front.read_line(), "waiting");
  ::kill(broker, SIGKILL);
  EXPECT_EQ(front.read_line(), std::to_string(128 + SIGKILL));
  EXPECT_THAT(front.finish().err, HasSubstr("the broker of the command's memory was killed"));
}

TEST_F(RunFar, WithoutAFullUserfaultfdItRefusesAndNamesTheSetting) {
  Command command = scene("hold");
  command.argv.insert(
      command.argv.begin(),
      {"unshare", "--user", "--mount", "--map-root-user", "sh", "-ec",
       "test ! -e /dev/userfaultfd || mount --bind /dev/null /dev/userfaultfd; exec \"$@\"", "sh"});
  if (read_file("/proc/sys/vm/unprivileged_userfaultfd") != "0\n")
    GTEST_SKIP() << "the kernel refuses nobody";
  if (run({{"unshare", "--user", "--mount", "--map-root-user", "true"}}).status != 0)
    GTEST_SKIP() << "cannot make a user namespace";
  const Result result = run(command);
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("vm.unprivileged_userfaultfd=1"));
  EXPECT_EQ(result.out, "");
}

TEST_F(RunFar, ItNeedsASizeThatCanWork) {
  EXPECT_THAT(run(far({"true"}, {})).err, HasSubstr("--far requires --local"));
  EXPECT_THAT(run(far({"true"}, {"--local", "4 k"})).err, HasSubstr("give it 1 MiB at least"));
}

}  // namespace
}  // namespace weft::test
