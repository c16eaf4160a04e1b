// Real launchers, MPI in the same program, the compiler wrapper, and Open MPI's OpenSHMEM as a reference.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/slurm.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

Words joined(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

class Launched : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
#ifdef SANITIZED
    GTEST_SKIP() << "the launchers' libraries are not built with a sanitizer";
#endif
    if (GetParam() == "mpiexec" && !std::filesystem::exists(mpich_ + "/bin/mpiexec"))
      GTEST_SKIP() << "MPICH is missing; `./dev test --all` installs it with micromamba";
    if (GetParam() != "srun") return;
    try {
      slurm_ = std::make_unique<Slurm>();
    } catch (const std::exception& error) {
      GTEST_SKIP() << "cannot make a network namespace: " << error.what();
    }
    slurm_->start();
  }

  Result launch(int count, const Words& words, const Environment& more = {}) const {
    const Words job = joined({"-n", std::to_string(count)}, words);
    Command command =
        slurm_ ? slurm_->command(joined({"srun", "--mpi=pmix"}, job))
        : GetParam() == "mpiexec"
            ? Command{joined({mpich_ + "/bin/mpiexec"}, job)}
            : Command{joined({"mpirun.openmpi", "--oversubscribe", "--allow-run-as-root"}, job)};
    command.environment = command.environment + on_loopback + more;
    return run(command, {}, 5min);
  }

  std::string compile(const Words& words, const Environment& environment = {}) const {
    std::string path = folder / "a program";
    const Result result = run({joined(words, {"-o", path}), environment});
    EXPECT_EQ(result.status, 0) << result.err;
    return path;
  }

  Environment mpi_compiler() const {
    if (GetParam() != "mpiexec") return {{"WEFT_CC", "mpicc.openmpi"}};
    return {{"WEFT_CC", mpich_ + "/bin/mpicc -Wl,-rpath," + mpich_ + "/lib"}, {"MPICH_CC", "cc"}};
  }

  const TemporaryDirectory folder;
  const Environment on_loopback{{"TMPDIR", folder.path()},      {"OMPI_MCA_oob_tcp_if_include", "lo"},
                                {"HYDRA_IFACE", "lo"},          {"OMPI_MCA_btl", "self,vader"},
                                {"UCX_NET_DEVICES", "lo"},      {"FI_PROVIDER", "tcp"},
                                {"SHMEM_SYMMETRIC_SIZE", "16M"}};

 private:
  const std::string mpich_ = source_path("build/mpich");
  std::unique_ptr<Slurm> slurm_;
};

TEST_P(Launched, TheSuitePasses) {
  for (const auto& [transport, line] :
       {std::pair{"auto", "passed, mapping 2 of 2\n"}, {"fabric", "passed, mapping 1 of 2\n"}}) {
    const Result result = launch(2, {test_program("shmem_suite")}, {{"WEFT_TRANSPORT", transport}});
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(result.out, std::string(line) + line);
  }
}

TEST_P(Launched, GlobalExitGivesTheLauncherItsStatus) {
  for (const auto& [scene, status] : {std::pair{"global_exit", 7}, {"global_exit_0", 0}}) {
    const Result result = launch(3, {test_program("shmem_scenes"), scene});
    EXPECT_EQ(result.status, status) << result.err;
    EXPECT_THAT(result.out, AllOf(HasSubstr("PE 0 of 3"), HasSubstr("PE 1 of 3"), HasSubstr("PE 2 of 3")));
    EXPECT_THAT(result.err, HasSubstr("PE 2: shmem_global_exit ends the job"));
  }
}

TEST_P(Launched, ADeathOrAMistakeEndsTheJob) {
  EXPECT_NE(launch(3, {test_program("shmem_scenes"), "killed"}).status, 0);
  const Result result = launch(3, {test_program("shmem_scenes"), "pe"});
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("shmem_long_g: there is no PE 3"));
}

TEST_P(Launched, MpiSharesTheProgramInAnyOrder) {
  const std::string both =
      compile({program("weft-oshcc"), source_path("tests/adapters/shmem/with_mpi.c")}, mpi_compiler());
  for (const char* start : {"mpi", "shmem"}) {
    for (const char* end : {"mpi", "shmem"}) {
      const Result result = launch(2, {both, start, end});
      EXPECT_EQ(result.status, 0) << start << ' ' << end << result.err;
      EXPECT_THAT(result.out,
                  AllOf(HasSubstr("rank 0 is PE 0 and has 3"), HasSubstr("rank 1 is PE 1 and has 3")));
    }
  }
}

const auto name_of = [](const auto& row) { return row.param; };

#ifdef SLOW
INSTANTIATE_TEST_SUITE_P(Shmem, Launched, testing::Values("mpiexec", "srun"), name_of);
#else
INSTANTIATE_TEST_SUITE_P(Shmem, Launched, testing::Values("mpirun"), name_of);

class Compiled : public Launched {};
INSTANTIATE_TEST_SUITE_P(Shmem, Compiled, testing::Values("mpirun"), name_of);

TEST_P(Compiled, TheExamplesAnswerAsUnderOpenMpisOshrun) {
  for (const std::string name : {"shmem_gups", "shmem_halo"}) {
    const std::string theirs = compile({"oshcc", "-O2", source_path("examples/" + name + ".c")});
    for (const int count : {2, 4}) {
      const Result reference = run({{"oshrun", "--oversubscribe", "--allow-run-as-root", "--mca", "memory",
                                     "^patcher", "-n", std::to_string(count), theirs, "8"},
                                    on_loopback},
                                   {}, 5min);
      ASSERT_THAT(reference.out, testing::StartsWith("checksum ")) << reference.err;
      for (const char* transport : {"auto", "fabric"}) {
        const Result result =
            launch(count, {build_path("examples/" + name), "8"}, {{"WEFT_TRANSPORT", transport}});
        EXPECT_EQ(result.status, 0) << result.err;
        EXPECT_EQ(result.out, reference.out);
      }
    }
  }
}

TEST_P(Compiled, AProfilerReplacesARoutineInEachLanguage) {
  const std::string source = folder.write("profiled.c", R"(#include <mpp/pshmem.h>
#include <mpp/shmem.h>
#include <mpp/shmemx.h>
#include <stdio.h>
static int calls;
void shmem_barrier_all(void) { ++calls; pshmem_barrier_all(); }
int main(void) {
  shmem_init();
  shmem_barrier_all();
  shmem_free(shmem_malloc(8));
  printf("%d\n", calls);
  shmem_finalize();
  return 0;
}
)");
  for (const char* compiler : {"cc -std=c99", "cc -std=c11", "c++ -std=c++11"}) {
    const std::string built =
        compile({program("weft-oshcc"), "-Wall", "-Wextra", "-Wpedantic", "-Werror", source},
                {{"WEFT_CC", compiler}});
    EXPECT_EQ(run({{built}, on_loopback}).out, "1\n") << compiler;
  }
}

TEST_P(Compiled, TheWrapperLinksOnlyWhenAskedTo) {
  const auto shown = [](const Words& words) {
    return run({joined({program("weft-oshcc"), "--showme"}, words)}).out;
  };
  EXPECT_THAT(shown({"a b.c"}), AllOf(HasSubstr("a\\ b.c"), testing::EndsWith(" -lweft-shmem\n")));
  EXPECT_THAT(shown({"-c", "a.c"}), testing::EndsWith("/include/weft/shmem -c a.c\n"));
  EXPECT_EQ(run({{program("weft-oshcc")}}).status, 2);
}
#endif

}  // namespace
}  // namespace weft::test
