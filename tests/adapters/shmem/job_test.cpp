// How a job starts and ends, and what it says about a mistake.
#include <gmock/gmock.h>

#include "tests/adapters/shmem/pes.hpp"
#include "tests/support/fabric.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Result run_alone(const std::string& scene, const Environment& environment = {}) {
  return run(
      {{test_program("shmem_scenes"), scene}, Environment{{"SHMEM_SYMMETRIC_SIZE", "4M"}} + environment});
}

class ShmemJob : public testing::TestWithParam<std::string> {
 protected:
  static std::vector<Result> play(const std::string& scene, std::size_t count,
                                  const Environment& environment = {}, const char* name = "shmem_scenes") {
    const Environment path{{"WEFT_TRANSPORT", GetParam()}, {"FI_PROVIDER", "tcp"}};
    return run_pes({count, Command{{test_program(name), scene}, path + environment}});
  }
};

TEST_P(ShmemJob, ADeathEndsEveryPeWithAMessage) {
  const std::vector<Result> results = play("killed", 4);
  EXPECT_EQ(results[3].status, 128 + SIGKILL);
  EXPECT_THAT(results[0].err, HasSubstr("PE 0: the job ends: PE 3 has ended without shmem_finalize"));
  for (int pe = 0; pe < 3; ++pe) EXPECT_EQ(results[pe].status, 1) << results[pe].err;
}

TEST_P(ShmemJob, AFailingExitEndsEveryPe) {
  const std::vector<Result> results = play("exit", 2);
  EXPECT_EQ(results[1].status, 4);
  EXPECT_THAT(results[1].err, HasSubstr("PE 1: exits with status 4 before shmem_finalize"));
  EXPECT_EQ(results[0].status, 1);
}

TEST_P(ShmemJob, GlobalExitGivesEveryPeItsStatusAndLosesNoOutput) {
  for (const auto& [scene, status] : {std::pair{"global_exit", 7}, {"global_exit_0", 0}, {"all_exit", 6}}) {
    std::string errors;
    for (int pe = 0; const Result& result : play(scene, 3)) {
      EXPECT_EQ(result.status, status) << result.err;
      EXPECT_EQ(result.out, "PE " + std::to_string(pe++) + " of 3\n");
      errors += result.err;
    }
    EXPECT_THAT(errors, HasSubstr("shmem_global_exit ends the job with status " + std::to_string(status)));
  }
}

TEST_P(ShmemJob, APeThatLeavesWhileTheJobEndsHasTheJobsStatus) {
  for (const auto& [scene, status] : {std::pair{"overtaken_exit", 7}, {"overtaken_death", 1}}) {
    const std::vector<Result> results = play(scene, 4);
    for (int pe = 0; pe < 3; ++pe) EXPECT_EQ(results[pe].status, status) << scene << ": " << results[pe].err;
  }
}

TEST_P(ShmemJob, AFailingPeWaitsForItsMessageToBeRead) {
  const Result result = play("slow_reader", 1).at(0);
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("shmem_long_g: there is no PE -1"));
}

TEST_P(ShmemJob, ReturningFromMainFinalizes) {
  for (const char* scene : {"implicit", "old_handler"}) {
    for (const Result& result : play(scene, 3)) {
      EXPECT_EQ(result.status, 0);
      EXPECT_EQ(result.err, "");
    }
  }
}

TEST_P(ShmemJob, APeThatReturnsEarlyPassesNoBarrierForTheOthers) {
  const std::vector<Result> results = play("deserter", 2);
  EXPECT_THAT(results[1].err, HasSubstr("shmem_barrier_all: PE 0 has exited or called shmem_finalize"));
  for (const Result& result : results) EXPECT_EQ(result.status, 1);
}

TEST_P(ShmemJob, PesThatSpinOnReadsLetEachOtherRun) {
  for (const Result& result : play("token", 4)) EXPECT_EQ(result.out, "300\n") << result.err;
}

TEST_P(ShmemJob, AForkedChildHasItsOwnVariablesAndIsNoPe) {
  for (const char* name : {"shmem_scenes", "shmem_scenes_fixed"}) {
    for (const Result& result : play("fork", 2, {}, name)) {
      EXPECT_EQ(result.status, 0) << result.err;
      EXPECT_EQ(result.out, "child 1, parent 2 3 0 0\n");
      EXPECT_EQ(result.err, "weft: shmem_long_p: a forked child is no PE\n");
    }
  }
}

TEST_P(ShmemJob, HeapsAreLeasedFromAPoolAndReturned) {
  Fabric fabric;
  fabric.add_agent({.pool = "far"});
  const Environment environment =
      fabric.environment() +
      Environment{{"SHMEMX_SYMMETRIC_PLACE", "pool=far"}, {"MEANWHILE", program("weft") + " leases"}};
  for (const Result& result : play("pool", 2, environment)) {
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_THAT(result.out, AllOf(testing::StartsWith("11\n"), HasSubstr("far"), HasSubstr("16 MiB"),
                                  HasSubstr(" 2 MiB")));
  }
  EXPECT_THAT(run({{program("weft"), "leases"}, environment}).out, Not(HasSubstr("far")));
}

TEST_P(ShmemJob, AMistakeNamesItsCallAndEndsTheJob) {
  const std::vector<std::pair<const char*, const char*>> mistakes{
      {"stack", "shmem_long_p: the address 0x"},
      {"pe", "shmem_long_g: there is no PE 2; the job has PEs 0 to 1"},
      {"negative_pe", "shmem_long_atomic_add: there is no PE -1"},
      {"beyond", "shmem_putmem: of the 1099511627776 bytes at"},
      {"overflow", "shmem_long_get: 4611686018427387903 times 8 bytes overflow"},
      {"stride", "shmem_long_iput: the stride dst is 0, but must be at least 1"},
      {"block_stride", "shmem_long_ibget: the stride sst is 2, but must be at least 3"},
      {"far_stride", "shmem_long_iget: of the 8589934600 bytes at"},
      {"misaligned", "is not a multiple of 8"},
      {"constant", "shmem_putmem: the address"},
      {"signal", "shmem_putmem_signal: the address"},
      {"signal_op", "shmem_putmem_signal: sig_op is 9"},
      {"wait", "shmem_long_wait_until: the address"},
      {"compare", "shmem_long_test: cmp is 17"},
      {"lock", "shmem_clear_lock: this PE does not hold the lock"},
      {"free", "is not in a symmetric heap"},
      {"alignment", "shmem_align: the alignment is 24"},
      {"root", "shmem_long_broadcast: there is no PE 9 to be the root"},
      {"reduce", "shmem_long_sum_reduce: the address"},
      {"active_set", "shmem_barrier: PE_start 0, logPE_stride 0 and PE_size 9 are no active set"},
      {"context", "shmem_ctx_long_p: the context is SHMEM_CTX_INVALID"},
      {"dead_context", "shmem_ctx_long_p: the context, or its team, has been destroyed"},
      {"world", "shmem_team_destroy: a predefined team"},
      {"member", "shmem_ctx_long_g: there is no PE 7; the context's team has PEs 0 to 1"},
      {"mask", "shmem_team_split_strided: the mask is not 0, but config is NULL"}};
  for (const auto& [scene, message] : mistakes) {
    const std::vector<Result> results = play(scene, 2);
    EXPECT_THAT(results[1].err, AllOf(HasSubstr("weft: PE 1: "), HasSubstr(message)));
    for (const Result& result : results) EXPECT_EQ(result.status, 1) << scene;
  }
}

INSTANTIATE_TEST_SUITE_P(, ShmemJob, testing::Values("mapped", "fabric"),
                         [](const auto& row) { return row.param; });

TEST(Shmem, TwentyPesShareFewCores) {
  for (const Result& result : run_pes({20, Command{{test_program("shmem_scenes"), "many"}}}))
    EXPECT_EQ(result.out, "190 18\n") << result.err;
}

TEST(Shmem, RunsAloneAsOnePe) {
  EXPECT_EQ(run_alone("hello").out, "PE 0 of 1\n");
  EXPECT_EQ(run_alone("global_exit_0").status, 0);
}

TEST(Shmem, CallsOutOfTurnAreNamed) {
  EXPECT_EQ(run_alone("early").err, "weft: shmem_long_p: shmem_init has not been called\n");
  EXPECT_EQ(run_alone("late").err, "weft: PE 0: shmem_long_g: shmem_finalize has been called\n");
  EXPECT_THAT(run_alone("twice").err, HasSubstr("is not the start of a block, or that has been freed"));
}

TEST(Shmem, TheHeapHasTheSizeThatPeopleType) {
  for (const char* size :
       {"6M", "6m", " 6 MiB\r", "6291456", "6144kk", "5.1m", ".005G", "6e6", "6291456 bytes"}) {
    const Result result = run_alone("size", {{"SHMEM_SYMMETRIC_SIZE", size}, {"SMA_SYMMETRIC_SIZE", "1T"}});
    EXPECT_EQ(result.out, "6 MiB\n") << size << result.err;
    EXPECT_THAT(result.err, HasSubstr("has no room for 1 MiB; raise SHMEM_SYMMETRIC_SIZE"));
  }
  EXPECT_EQ(run_alone("size", {{"SHMEM_SYMMETRIC_SIZE", ""}, {"SMA_SYMMETRIC_SIZE", "8M"}}).out, "8 MiB\n");
  EXPECT_EQ(run_alone("size", {{"SHMEM_SYMMETRIC_SIZE", ""}}).out, "256 MiB\n");
}

TEST(Shmem, ABadSettingIsNamed) {
  for (const char* size : {"lots", "-1", "4x", "1,5G", "nan", "1e30", "M"})
    EXPECT_THAT(run_alone("hello", {{"SHMEM_SYMMETRIC_SIZE", size}}).err,
                HasSubstr("shmem_init: SHMEM_SYMMETRIC_SIZE is `"))
        << size;
  EXPECT_THAT(run_alone("hello", {{"SHMEM_SYMMETRIC_SIZE", "9000T"}}).err,
              HasSubstr("cannot make the symmetric heap"));
  EXPECT_THAT(run_alone("hello", {{"SHMEMX_SYMMETRIC_PLACE", "capacity,latency"}}).err,
              HasSubstr("is not one tier, node or pool"));
  EXPECT_THAT(run_alone("hello", {{"SLURM_STEP_NUM_TASKS", "2"}}).err, HasSubstr("srun --mpi=pmix"));
  EXPECT_THAT(run_alone("hello", {{"PMI_FD", "x"}}).err, HasSubstr("has set PMI_FD to `x`"));
}

TEST(Shmem, TheStandardVariablesPrintOnce) {
  const std::vector<Result> results =
      run_pes({2, Command{{test_program("shmem_scenes")}, {{"SHMEM_INFO", "1"}, {"SMA_DEBUG", "1"}}}});
  EXPECT_THAT(results[0].out, HasSubstr("each PE's symmetric heap, now 16 MiB"));
  EXPECT_EQ(results[1].out, "");
  EXPECT_THAT(results[1].err, HasSubstr("of PE 0: mapped into this process"));
  EXPECT_THAT(run_alone("", {{"SHMEM_VERSION", "0"}}).out, testing::EndsWith("OpenSHMEM 1.5\n"));
}

TEST(Shmem, PesThatDoNotFitTogetherAreRefused) {
  const Command scenes{{test_program("shmem_scenes")}};
  const auto errors = [&](const Command& other) {
    const std::vector<Result> results = run_pes({scenes, other});
    for (const Result& result : results) EXPECT_EQ(result.status, 1);
    return results[0].err + results[1].err;
  };
  EXPECT_THAT(errors({{test_program("shmem_suite")}}), HasSubstr("all PEs must run the same executable"));
  EXPECT_THAT(errors({scenes.argv, {{"SHMEM_SYMMETRIC_SIZE", "2M"}}}), HasSubstr("from 2 MiB to 16 MiB"));
  EXPECT_THAT(errors({scenes.argv, {{"SHMEMX_SYMMETRIC_PLACE", "pool=absent"}}}), HasSubstr("absent"));
}

}  // namespace
}  // namespace weft::test
