// Unmodified programs under `weft run`, on a tier and on a pool.
#include <gmock/gmock.h>

#include <csignal>

#include "tests/support/fabric.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words scene(const std::string& name) { return {test_program("unaware_program"), name}; }

class Run : public testing::TestWithParam<std::string> {
 protected:
  Run() {
    if (on_pool()) fabric.emplace().add_agent({.memory = "1G"});
  }

  static bool on_pool() { return GetParam() == "pool"; }

  Command under_weft(const Words& command, const Words& options = {}) const {
    const Words place = on_pool() ? Words{"--pool"} : Words{"--tier", "capacity"};
    return {Words{program("weft"), "run"} + place + options + Words{"--"} + command,
            on_pool() ? fabric->environment() : Environment{}};
  }

  void expect_same_output(const Words& command, const Words& options = {}) const {
    const Result plain = run({command});
    ASSERT_EQ(plain.status, 0) << plain.err;
    ASSERT_NE(plain.out, "");
    const Result ours = run(under_weft(command, options));
    EXPECT_EQ(ours.status, 0);
    EXPECT_EQ(ours.err, plain.err);
    EXPECT_TRUE(ours.out == plain.out) << ours.out.substr(0, 2000);
  }

  std::optional<Fabric> fabric;
};

INSTANTIATE_TEST_SUITE_P(On, Run, testing::Values("tier", "pool"),
                         [](const auto& each) { return each.param; });

TEST_P(Run, TheHeapIsWeftsAndOnLeasesOnlyForAPool) {
  EXPECT_EQ(run(under_weft(scene("where"))).out,
            on_pool() ? "counted lease\ncounted lease\n" : "counted private\ncounted private\n");
}

TEST_P(Run, BlocksBelowTheMinimumSizeStayWithGlibc) {
  EXPECT_EQ(run(under_weft(scene("where"), {"--min-size", "64 KiB"})).out,
            on_pool() ? "uncounted private\ncounted lease\n" : "uncounted private\ncounted private\n");
}

TEST_P(Run, EveryAllocationFunctionBehavesAsGlibcsDoes) {
  for (const Words& options : {Words{}, Words{"--min-size", "1000"}, Words{"--check"}}) {
    for (const char* name : {"c_family", "cxx_family", "early_and_late"}) {
      SCOPED_TRACE(name + testing::PrintToString(options));
      expect_same_output(scene(name), options);
    }
  }
}

TEST_P(Run, AThreadedForkingProgramGivesTheSameOutput) { expect_same_output(scene("threads_and_forks")); }

TEST_P(Run, ACompilerGivesTheSameOutput) {
  expect_same_output({COMPILER, "-std=c++20", "-O2", "-S", "-o", "-", "-frandom-seed=1", "-I",
                      source_path(""), source_path("tests/adapters/programs/processes.cpp")});
}

TEST_P(Run, GitGivesTheSameOutput) {
  const std::string script = R"(
    set -e; cd "$1"; rm -rf work; mkdir work; cd work
    export HOME=$1 GIT_CONFIG_NOSYSTEM=1 GIT_AUTHOR_DATE='@1 +0000' GIT_COMMITTER_DATE='@1 +0000'
    git init -q -b main; git config user.name weft; git config user.email weft@localhost
    for folder in allocator base; do cp -r "$2/$folder" .; git add .; git commit -qm "$folder"; done
    sed -i s/heap/pile/ allocator/*.?pp; git commit -qam rename
    git -c pack.threads=4 gc -q; git fsck; git log -p; git grep --threads=4 -c pile; git blame allocator/heap.hpp)";
  const TemporaryDirectory folder;
  expect_same_output({"sh", "-c", script, "sh", folder.path(), source_path("")});
}

TEST_P(Run, AForkedChildAndItsParentNeverSeeEachOthersWrites) {
  const Result result = run(under_weft(scene("fork_parts")));
  EXPECT_EQ(result.out, on_pool() ? "child: private, then lease\nparent: lease\n"
                                  : "child: private, then private\nparent: private\n")
      << result.err;
}

TEST_P(Run, TheHeapCarriesOnAcrossExec) {
  const Words through_shell = Words{"sh", "-c", "x=$(seq 10000); exec env \"$@\"", "sh"} + scene("where");
  EXPECT_EQ(run(under_weft(through_shell)).out, run(under_weft(scene("where"))).out);
}

TEST_P(Run, RunningOutGivesNullAndTheCauseAndTheHeapStaysUsable) {
  const Result result = run(under_weft(scene("exhaust"), {"--limit", "32M"}));
  EXPECT_THAT(result.out, testing::MatchesRegex("Cannot allocate memory after (2[6-9]|3[01]) MiB\nusable\n"));
  EXPECT_THAT(result.err, HasSubstr("limit of 32 MiB"));
}

TEST_P(Run, CheckingCatchesADoubleAndAForeignFree) {
  for (const char* name : {"free_twice", "free_foreign"}) {
    const Result result = run(under_weft(scene(name), {"--check"}));
    EXPECT_EQ(result.status, 128 + SIGABRT) << name;
    EXPECT_THAT(result.err, HasSubstr("free")) << name;
  }
}

TEST_P(Run, TheCommandKeepsItsInputStatusAndSignals) {
  const Result result = run(under_weft({"sh", "-c", "cat; exit 3"}), "typed");
  EXPECT_EQ(std::pair(result.out, result.status), std::pair(std::string("typed"), 3));

  Process waiting(under_weft(scene("hold")));
  waiting.read_line();
  EXPECT_EQ(waiting.stop(), 128 + SIGTERM);

  const Result missing = run(under_weft({"no-such-program"}));
  EXPECT_EQ(missing.status, 127);
  EXPECT_THAT(missing.err, HasSubstr("no-such-program"));
}

TEST_P(Run, AStaticProgramRunsWithAWarning) {
  const Result result = run(under_weft({test_program("unaware_static")}));
  EXPECT_EQ(result.status, 7);
  EXPECT_THAT(result.err, HasSubstr("linked statically"));
}

TEST(RunOptions, ThatCannotBeMetStopItBeforeTheCommand) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"--tier", "fast"}, "capacity"},        {{"--tier", "node999"}, "node 999"},
      {{"--tier", "latency", "--pool"}, "--"}, {{"--policy", "spread"}, "interleave"},
      {{"--min-size", "lots"}, "lots"},        {{"--pool"}, "weft up"},
  };
  for (const auto& [options, words] : cases) {
    const Result result = run({Words{program("weft"), "run"} + options + Words{"--", "echo", "ran"}});
    EXPECT_NE(result.status, 0);
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, HasSubstr(words));
  }
}

TEST(Preload, NeedsOnlyTheCLibraryAndWorksByHand) {
  const std::string library = build_path("lib/libweft-malloc.so");
  EXPECT_THAT(run({{"ldd", library}}).out,
              AllOf(HasSubstr("libc.so"), Not(HasSubstr("++")), Not(HasSubstr("weft"))));
  EXPECT_EQ(run({scene("early_and_late"), {{"LD_PRELOAD", library}}}).out,
            run({scene("early_and_late")}).out);

  const Result damaged = run({{"true"}, {{"LD_PRELOAD", library}, {"WEFT_MALLOC", "2 0 0 0 host"}}});
  EXPECT_EQ(damaged.status, 126);
  EXPECT_THAT(damaged.err, HasSubstr("WEFT_MALLOC"));
}

}  // namespace
}  // namespace weft::test
