// weft job
#include <csignal>
#include <filesystem>

#include "tests/support/checks.hpp"
#include "tests/system/cluster/site.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

std::string text_of(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

struct WeftJob : testing::Test, JobSite {
  using JobSite::JobSite;

  Command job(Words options, const std::string& script) const {
    options.insert(options.begin(), "job");
    options.insert(options.end(), {"--", "sh", "-ec", script});
    return command(options);
  }
  /// It has printed its keeper's id and its own.
  Process sleeper(const Words& options, std::array<pid_t, 2>& pids) const {
    Process process(job(options, "echo $PPID; echo $$; exec sleep 600"));
    for (pid_t& pid : pids) pid = std::stoi(process.read_line());
    return process;
  }
  static bool ends(pid_t pid) {
    return eventually([&] { return !std::filesystem::exists("/proc/" + std::to_string(pid) + "/exe"); });
  }

  const Words both{"--memory", "8M", "--scratch", "20M"};
};

TEST_F(WeftJob, TheCommandHasItsRegionsAndNothingElse) {
  weft({"acquire", "--size", "1M", "--name", "private"});
  const Result result = run(job(both, R"sh(
    echo hello | $W put memory - && $W get "$WEFT_JOB_MEMORY" - --size 6
    $W get scratch - | wc -c
    $W get private - || $W acquire --size 1M --name more || exit 7)sh"));
  EXPECT_EQ(result.status, 7);
  EXPECT_EQ(result.out, "hello\n20971520\n");
  EXPECT_THAT(result.err, HasSubstr("a job's token does not reach `private`"));
  weft({"release", "private"});
  EXPECT_TRUE(is_as_it_was());
}

TEST_F(WeftJob, ItEndsAsTheCommandDoes) {
  EXPECT_EQ(run(job(both, "kill -SEGV $$")).status, 128 + SIGSEGV);
  folder.write("results", "of the last run");
  EXPECT_THAT(weft({"job", "--scratch", "1M", "--stage-out", "results", "--", "no-such-program"}),
              fails(127, "no-such-program"));
  EXPECT_THAT(weft({"job", "--scratch", "1M", "--stage-out", "results", "--", folder.path()}), fails(126));
  EXPECT_EQ(read_file(folder / "results"), "of the last run");
  for (int count = 0; count < 2; ++count)
    weft({"job", "--scratch", "1M", "--stage-out", "results", "--", "false"});
  EXPECT_EQ(read_file(folder / "results.~1~"), "of the last run");
  std::array<pid_t, 2> pids{};
  EXPECT_EQ(sleeper(both, pids).stop(), 128 + SIGTERM);
  EXPECT_TRUE(is_as_it_was());
}

TEST_F(WeftJob, KillingItEndsTheCommandAndReturnsEverything) {
  std::array<pid_t, 2> pids{};
  sleeper(both, pids).kill();
  EXPECT_TRUE(ends(pids[1]) && ends(pids[0]));
  EXPECT_TRUE(is_as_it_was());
}

struct ShortWeftJob : WeftJob {
  ShortWeftJob() : WeftJob({.lease_term = "3s", .environment = {{"WEFT_TIMEOUT", "60s"}}}) {}
};

TEST_F(ShortWeftJob, WithItsKeeperKilledItExpiresWhileAnotherIsRenewed) {
  std::array<pid_t, 2> pids{};
  Process lasting(job({"--memory", "1M"}, "echo; read -r line; $W get memory - | wc -c"));
  lasting.read_line();
  fabric.service().restart();
  Process victim = sleeper({"--scratch", "20M", "--name", "victim"}, pids);
  ::kill(pids[0], SIGKILL);
  EXPECT_EQ(victim.wait(), 128 + SIGKILL);
  EXPECT_TRUE(ends(pids[1]));
  EXPECT_TRUE(eventually([&] { return weft({"leases"}).out.find("victim") == std::string::npos; }));
  EXPECT_EQ(lasting.finish("\n").out, "1048576\n");
  EXPECT_TRUE(is_as_it_was());
}

TEST_F(ShortWeftJob, ScratchThatWasToBeStagedOutOutlastsAKilledKeeper) {
  std::array<pid_t, 2> pids{};
  const Process victim =
      sleeper({"--memory", "1M", "--scratch", "4M", "--name", "j", "--stage-out", "out"}, pids);
  ::kill(pids[0], SIGKILL);
  EXPECT_TRUE(eventually([&] { return weft({"leases"}).out.find("j.memory") == std::string::npos; }));
  EXPECT_THAT(run(job({"--memory", "1M", "--name", "j"}, "$W get scratch -")),
              fails(1, "a region is named j.scratch"));
  EXPECT_THAT(weft({"release", "j.scratch"}), succeeds());
  EXPECT_TRUE(is_as_it_was());
}

TEST_F(WeftJob, KillingALaunchersWholeGroupStillStagesOut) {
  Command launch = command({"job", "--hold", "--scratch", "2M", "--stage-out", "out"});
  Process held(launch);
  held.read_line();
  ::kill(-held.pid(), SIGKILL);
  EXPECT_TRUE(eventually([&] { return is_as_it_was(); }));
  EXPECT_EQ(std::filesystem::file_size(folder / "out"), 2_MiB);
}

TEST_F(WeftJob, ScratchThatIsLostIsNotCalledKept) {
  Process process(job({"--scratch", "1M", "--name", "j", "--stage-out", "out"}, "echo; read -r line"));
  process.read_line();
  weft({"release", "j.scratch"});
  EXPECT_THAT(process.finish("\n"), fails(1, "the scratch is lost"));
}

TEST_F(WeftJob, FilesGoInAndOut) {
  const std::string large = text_of(noise(3_MiB + 5, 1));
  folder.write("a large@file", large);
  folder.write("small", "small");
  const Result result =
      run(job({"--scratch", "20M", "--stage-in", "a large@file", "--stage-in", "small", "--stage-out", "all",
               "--stage-out", "part@10M+5"},
              "$W get scratch - --offset 4M --size 5 | tr a-z A-Z | $W put scratch - --offset 10M; exit 3"));
  EXPECT_EQ(result.status, 3) << result.err;
  EXPECT_EQ(read_file(folder / "part"), "SMALL");
  const std::string all = read_file(folder / "all");
  EXPECT_TRUE(all.size() == 20_MiB && all.starts_with(large));
  EXPECT_TRUE(is_as_it_was());
}

TEST_F(WeftJob, IfStageOutFailsTheMessageSaysHowToGetTheData) {
  const Result result = run(job({"--memory", "1M", "--scratch", "20M", "--name", "j", "--stage-out",
                                 "no/folder", "--stage-out", "ok@0+1"},
                                "echo precious | $W put scratch - --offset 2M"));
  EXPECT_THAT(result, fails(1, "cannot stage out no/folder", "`weft get j.scratch FILE`",
                            "`weft release j.scratch`"));
  EXPECT_EQ(read_file(folder / "ok").size(), 1U);
  EXPECT_EQ(weft({"get", "j.scratch", "-", "--offset", "2M", "--size", "9"}).out, "precious\n");
  EXPECT_THAT(weft({"connect-args", "j.scratch"}), fails(1, "j.scratch#1of3"));
  EXPECT_THAT(weft({"release", "j.scratch"}), succeeds());
  EXPECT_TRUE(is_as_it_was());
}

TEST_F(WeftJob, ItWaitsForCapacityIfItIsToldTo) {
  weft({"acquire", "--size", "12M", "--name", "hog"});
  EXPECT_THAT(run(job(both, "true")), fails(1, "no pool can give 8 MiB"));
  const Clock::time_point start = Clock::now();
  EXPECT_THAT(run(job({"--memory", "8M", "--wait", "1s"}, "true")), fails(1, "no pool can give 8 MiB"));
  EXPECT_GE(Clock::now() - start, 1s);
  EXPECT_THAT(run(job({"--memory", "1G", "--wait"}, "true")), fails(1, "no pool can give 1 GiB"));
  std::array waiting{Process(job({"--wait", "--memory", "8M"}, "echo ran")),
                     Process(job({"--wait", "--memory", "8M"}, "echo ran"))};
  for (const Process& one : waiting)
    ASSERT_TRUE(eventually([&] { return one.errors().find("waiting for capacity") != std::string::npos; }));
  EXPECT_EQ(waiting[1].stop(), 128 + SIGTERM);
  weft({"release", "hog"});
  EXPECT_EQ(waiting[0].finish().out, "ran\n");
  EXPECT_TRUE(is_as_it_was());
}

TEST_F(WeftJob, ALauncherHoldsItByAPipe) {
  Process held(command({"job", "--hold", "--scratch", "2M", "--name", "j", "--stage-out", "out@0+2"}));
  EXPECT_EQ(held.read_line(), "WEFT_JOB=j");
  EXPECT_EQ(held.read_line(), "WEFT_JOB_SCRATCH=j.scratch");
  const std::string token = held.read_line().substr(std::strlen("WEFT_TOKEN="));
  EXPECT_EQ(held.read_line(), "");
  Command task = command({"put", "scratch", "-"});
  task.environment["WEFT_TOKEN"] = token;
  EXPECT_THAT(run(task, "hi"), succeeds());
  EXPECT_THAT(held.finish(), succeeds());
  EXPECT_EQ(read_file(folder / "out"), "hi");
  EXPECT_TRUE(is_as_it_was());
}

TEST_F(WeftJob, MistakesAreNamedAndLeaveNothing) {
  folder.write("two", std::string(2_MiB, 'x'));
  EXPECT_THAT(weft({"job", "--", "true"}), fails(2, "--memory, --scratch or both"));
  EXPECT_THAT(weft({"job", "--memory", "1M"}), fails(2, "name a command"));
  EXPECT_THAT(run(job({"--scratch", "1M", "--stage-out", "out@0+1Q"}, "echo")), fails(2, "1Q"));
  EXPECT_THAT(run(job({"--memory", "0"}, "echo")), fails(2, "zero"));
  EXPECT_THAT(run(job({"--memory", "1M", "--stage-in", "two"}, "echo")), fails(2, "--scratch"));
  EXPECT_THAT(run(job({"--memory", "1M", "--name", "a/b"}, "echo")), fails(1, "--name"));
  EXPECT_THAT(run(job({"--scratch", "1M", "--stage-in", "absent"}, "echo")),
              fails(1, "absent", "No such file"));
  EXPECT_THAT(run(job({"--scratch", "1M", "--stage-in", "two"}, "echo")), fails(1, "more --scratch"));
  EXPECT_THAT(run(job({"--scratch", "4M", "--stage-in", "two", "--stage-in", "two@1M"}, "echo")),
              fails(1, "overlaps"));
  EXPECT_THAT(run(job({"--scratch", "1M", "--stage-out", "out@1M+1"}, "echo")),
              fails(1, "beyond the scratch"));
  EXPECT_THAT(run(job({"--scratch", "1M", "--mount", "absent"}, "echo")), fails(1, "--mount"));
  EXPECT_TRUE(is_as_it_was());
}

}  // namespace
}  // namespace weft::test
