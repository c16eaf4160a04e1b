// weft-bench schedule
#include <nlohmann/json.hpp>

#include "tests/tools/command.hpp"

namespace weft::test {
namespace {

using nlohmann::json;
using Words = std::vector<std::string>;

Result schedule(Words words) {
  words.insert(words.begin(), {program("weft-bench"), "schedule"});
  return run({words}, {}, 5min);
}

std::map<std::string, json> outcomes(Words words) {
  words.emplace_back("--json");
  const Result result = schedule(words);
  EXPECT_THAT(result, succeeds());
  const json report = json::parse(result.out);
  std::map<std::string, json> found;
  for (const json& outcome : report.at("outcomes")) found[outcome.at("policy")] = outcome;
  return found;
}

/// A job of the Standard Workload Format, on nodes of one processor.
std::string record(int submitted_s, int run_s, int nodes, int gib) {
  return "1 " + std::to_string(submitted_s) + " -1 " + std::to_string(run_s) + ' ' + std::to_string(nodes) +
         " -1 " + std::to_string(gib << 20) + " -1 -1 -1 1 1 1 1 1 1 -1 -1\r\n";
}

TEST(Schedule, ASmallTraceGivesWhatIsWorkedOutOnPaper) {
  const TemporaryDirectory folder;
  // With fixed memory the first job takes both nodes, and the second waits for it. With pools, they run
  // together, and the first has 512 of its 768 GiB in its rack's.
  const std::string trace =
      folder.write("trace", "\xEF\xBB\xBF; A header\r\n\r\n" + record(0, 3000, 1, 768) +
                                record(0, 3000, 1, 128) + record(0, -1, 1, 1) + record(0, 10, 3, 1));
  auto found = outcomes({"--trace", trace, "--cores", "1", "--nodes", "2", "--memory", "512G", "--fail-years",
                         "0", "--degrade-years", "0"});
  const json& fixed = found["fixed per node"];
  EXPECT_EQ(fixed.at("finished"), 2);
  EXPECT_EQ(fixed.at("too_large"), 1);
  EXPECT_DOUBLE_EQ(fixed.at("mean_wait_s"), 1500);
  EXPECT_DOUBLE_EQ(fixed.at("energy_mwh"), (3000 * 1000 + 3000 * 650 + 6000 * 1024 * 0.3) / 3.6e9);
  for (const char* policy : {"nearest", "pack", "best_fit", "spread"}) {
    EXPECT_DOUBLE_EQ(found[policy].at("mean_wait_s"), 0);
    EXPECT_DOUBLE_EQ(found[policy].at("mean_turnaround_s"), (3000 * (1 + 0.1 * 512 / 768) + 3000) / 2);
  }
}

TEST(Schedule, TheSeedDecidesAllAndFaultsCostTime) {
  const Words words{"--nodes", "100", "--jobs", "600", "--fail-years", "0.1"};
  EXPECT_EQ(outcomes(words), outcomes(words));
  for (auto [policy, sound] : outcomes({"--nodes", "100", "--jobs", "600", "--fail-years", "0"})) {
    const json faulty = outcomes(words).at(policy);
    EXPECT_EQ(sound.at("restarts"), 0);
    EXPECT_GT(faulty.at("restarts"), 0);
    EXPECT_EQ(faulty.at("finished"), 600);
    EXPECT_GT(faulty.at("energy_mwh"), sound.at("energy_mwh"));
  }
}

TEST(Schedule, JobsThatFaultsWouldNeverLetEndAreNotCountedAsFinished) {
  const TemporaryDirectory folder;
  const std::string trace = folder.write("trace", record(0, 30'000'000, 500, 1) + record(86400, 60, 4000, 1));
  const json fixed = outcomes({"--trace", trace, "--cores", "1", "--nodes", "4000", "--fail-years", "0.1"})
                         .at("fixed per node");
  EXPECT_EQ(fixed.at("finished"), 0);
  EXPECT_EQ(fixed.at("abandoned"), 2);
}

TEST(Schedule, ItSaysWhatItIsAndRefusesWhatItCannotRead) {
  EXPECT_THAT(
      schedule({"--nodes", "10000", "--jobs", "20"}).out,
      testing::AllOf(testing::StartsWith("This is a simulation"), testing::HasSubstr("It assumes:\n- ")));
  const TemporaryDirectory folder;
  EXPECT_THAT(schedule({"--pooled", "0.1"}), fails(1, "--pooled"));
  EXPECT_THAT(schedule({"--nodes", "10001"}), fails(2, "10000"));
  EXPECT_THAT(schedule({"--trace", folder / "absent"}), fails(1, "absent"));
  EXPECT_THAT(schedule({"--trace", folder.write("short", record(0, 1, 1, 1) + "1 2 3\n")}),
              fails(1, "short:2:", "18 numbers"));
  EXPECT_THAT(schedule({"--trace", folder.write("empty", "; Nothing\n")}), fails(1, "no job"));
}

}  // namespace
}  // namespace weft::test
