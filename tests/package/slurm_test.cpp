// The installed SPANK plugin, which lies elsewhere than in the build tree, on a real Slurm.
#include "tests/support/slurm.hpp"

#include <gtest/gtest.h>

namespace weft::test {
namespace {

TEST(InstalledSlurmPlugin, FindsTheInstalledCommand) {
  const TemporaryDirectory prefix;
  const Result installed = run({{CMAKE, "--install", build_path(""), "--prefix", prefix.path()}});
  ASSERT_EQ(installed.status, 0) << installed.err;

  Slurm slurm;
  slurm.start("required " + prefix / PLUGIN_DIR + "/libweft-slurm.so\n");
  const std::string weft = prefix / "bin/weft";
  const Result job =
      run(slurm.command({weft, "up", "--memory=16M", "--", "srun", "--weft-memory=1M", "sh", "-c",
                         "echo held | $0 put memory - && $0 get memory - --size 4", weft}));
  EXPECT_EQ(job.out, "held") << job.err;
}

}  // namespace
}  // namespace weft::test
