// The SPANK plugin, on a real Slurm of one node.
#include "tests/support/slurm.hpp"

#include <filesystem>

#include "tests/system/cluster/site.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr const char* work = R"sh($W get scratch - --size 5 | tr a-z A-Z | $W put memory -
  $W get memory - --size 5 | $W put scratch - --offset 2M)sh";

class SlurmJob : public testing::TestWithParam<std::string> {
 protected:
  SlurmJob() {
    slurm.start("required " + build_path("lib/libweft-slurm.so") + '\n');
    site.folder.write("in put", "input");
  }

  Command in_slurm(const Words& words) const {
    Command made = slurm.command(words);
    made.environment = made.environment + site.command({}).environment;
    made.directory = site.folder.path();
    return made;
  }

  /// It lasts as long as the job does.
  Command job(const std::string& script, const Words& options) const {
    Words words{GetParam(), "--output=log"};
    words.insert(words.end(), options.begin(), options.end());
    const Words rest = GetParam() == "srun" ? Words{"sh", "-c", script} : Words{"--wait", "--wrap", script};
    words.insert(words.end(), rest.begin(), rest.end());
    return in_slurm(words);
  }

  Process start_endless(const std::string& time) const {
    Words options = everything;
    options.push_back("--time=" + time);
    Process process(job(std::string(work) + "; touch begun; sleep 600", options));
    EXPECT_TRUE(eventually([&] { return std::filesystem::exists(site.folder / "begun"); }))
        << process.errors() << log();
    EXPECT_FALSE(site.is_as_it_was());
    return process;
  }

  void expect_staged_out_and_returned() const {
    EXPECT_TRUE(eventually([&] { return site.is_as_it_was(); })) << log();
    EXPECT_EQ(read_file(site.folder / "output"), "INPUT") << log();
  }

  std::string log() const {
    return std::filesystem::exists(site.folder / "log") ? read_file(site.folder / "log") : "";
  }
  std::string state() const {
    return run(in_slurm({"squeue", "--noheader", "--states=all", "--format=%T"})).out;
  }

  const Words everything{"--weft-memory=4M", "--weft-scratch", "20M", "--weft-stage-in=in put",
                         "--weft-stage-out=other@0+1,output@2M+5"};
  Slurm slurm;
  JobSite site{
      {.lease_term = "10min", .environment = {{"WEFT_TIMEOUT", "60s"}}, .prefix = slurm.command({}).argv}};
};

TEST_P(SlurmJob, EndsNormally) {
  // A step of a batch job has that job's regions.
  const std::string script = GetParam() == "srun" ? work : "srun sh -c '" + std::string(work) + '\'';
  const Result result = run(job(script + "; exit 3", everything));
  EXPECT_EQ(result.status, 3) << result.err << log();
  EXPECT_TRUE(site.is_as_it_was());
  expect_staged_out_and_returned();
}

TEST_P(SlurmJob, RunsOutOfTime) {
  EXPECT_NE(start_endless("1").wait(4min), 0);
  expect_staged_out_and_returned();
  EXPECT_TRUE(eventually([&] { return state() == "TIMEOUT\n"; })) << state();
}

TEST_P(SlurmJob, IsCancelled) {
  Process process = start_endless("10");
  EXPECT_THAT(run(in_slurm({"scancel", "1"})), succeeds());
  process.wait();
  expect_staged_out_and_returned();
}

TEST_P(SlurmJob, ThatAsksForTooMuchFailsAndLeavesTheNodeFitForOneThatAsksForNothing) {
  const Result result = run(job("touch begun", {"--weft-memory=1T"}));
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.err + log(), HasSubstr("no pool can give 1 TiB"));
  EXPECT_FALSE(std::filesystem::exists(site.folder / "begun"));
  EXPECT_THAT(run(job("test -z \"$WEFT_JOB\"", {})), succeeds());
}

INSTANTIATE_TEST_SUITE_P(, SlurmJob, testing::Values("srun", "sbatch"),
                         [](const auto& launcher) { return launcher.param; });

}  // namespace
}  // namespace weft::test
