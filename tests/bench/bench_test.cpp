// What weft-bench reports and leaves behind. No test here depends on how long anything takes.
#include <csignal>
#include <filesystem>
#include <sstream>

#include "tests/bench/command.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;

void expect_measured(const json& timing) {
  EXPECT_GT(timing.at("median_ns"), 0) << timing;
  EXPECT_GT(timing.at("p99_ns"), 0) << timing;
  EXPECT_GE(timing.at("spread"), 0) << timing;
  EXPECT_GE(timing.at("byte_checks"), timing.at("rounds_ns").size()) << timing;
  EXPECT_NE(timing.at("carrier"), "") << timing;
}

void expect_raced(const json& row) {
  const json& weft = row.at("weft");
  expect_measured(weft);
  EXPECT_EQ(weft.at("carrier").get<std::string>().find("tcp") != std::string::npos,
            row.at("name").get<std::string>().starts_with("tcp"))
      << row;
  int targets = 0;
  for (const json& rival : row.at("rivals")) {
    expect_measured(rival);
    std::vector<double> ratios = rival.at("rounds_ns");
    for (std::size_t i = 0; i < ratios.size(); ++i) ratios[i] /= weft.at("rounds_ns").at(i).get<double>();
    std::sort(ratios.begin(), ratios.end());
    EXPECT_DOUBLE_EQ(rival.at("ratio"), ratios.at(ratios.size() / 2));
    if (rival.at("target").is_null()) continue;
    ++targets;
    const std::string target = rival.at("target");
    if (!target.starts_with("within")) {
      EXPECT_EQ(rival.at("met"), rival.at("ratio") >= std::stod(target)) << rival;
    }
  }
  EXPECT_GT(targets, 0) << row;
}

TEST_F(Bench, CompareRacesEveryCaseWithItsBytesChecked) {
  const json report = json::parse(
      output({"compare", "--quick", "--json", "--only", "mapped", "--only", "tcp ", "--only", "idle"}));
  EXPECT_EQ(report.at("version"), 1);
  EXPECT_THAT(texts(report.at("cases"), "name"),
              ElementsAre("mapped 8-byte get", "mapped 8 dependent reads", "mapped 1 MiB put",
                          "mapped put of 1024 x 8 bytes, stride 64", "tcp 8-byte get", "tcp 1 MiB put",
                          "tcp put of 1024 x 8 bytes, stride 64", "tcp 8 dependent reads",
                          "tcp stream of 8-byte puts"));
  for (const json& row : report.at("cases")) {
    expect_raced(row);
    const bool mapped = row.at("name").get<std::string>().starts_with("mapped");
    EXPECT_THAT(texts(row.at("rivals"), "name"), testing::Contains(mapped ? "UCX shm" : "UCX tcp"));
  }
  EXPECT_THAT(texts(report.at("gauges"), "name"),
              ElementsAre("mapped allocations", "mapped system calls", "tcp allocations", "idle weftd"));
}

TEST_F(Bench, BlocksRaceASocketAndFio) {
  const json report = json::parse(output({"compare", "--quick", "--json", "--only", "nvme"}));
  ASSERT_THAT(
      texts(report.at("cases"), "name"),
      ElementsAre("nvme 4 KiB read", "nvme 128 KiB sequential reads", "nvme 128 KiB sequential writes",
                  "nvme 4 KiB random reads, depth 32", "nvme 4 KiB random writes, depth 32"))
      << report.at("left_out");
  for (const json& row : report.at("cases")) {
    expect_measured(row.at("weft"));
    EXPECT_THAT(row.at("weft").at("carrier"), HasSubstr("NVMe/TCP"));
    EXPECT_GT(row.at("rivals").at(0).at("ratio"), 0) << row;
  }
}

TEST_F(Bench, TheProviderRacesOpenMpisOtherWays) {
  const json report = json::parse(output({"compare", "--quick", "--json", "--only", "mpi"}));
  if (report.at("cases").empty()) GTEST_SKIP() << report.at("left_out");
  ASSERT_EQ(report.at("cases").size(), 8U);
  for (const json& row : report.at("cases")) {
    expect_measured(row.at("weft"));
    for (const json& rival : row.at("rivals")) expect_measured(rival);
  }
  EXPECT_THAT(texts(report.at("cases").at(0).at("rivals"), "name"), ElementsAre("Open MPI", "UCX"));
}

TEST_F(Bench, OpenShmemRacesOpenMpis) {
  const json report = json::parse(output({"compare", "--quick", "--json", "--only", "shmem"}));
  if (report.at("cases").empty()) GTEST_SKIP() << report.at("left_out");
  ASSERT_EQ(report.at("cases").size(), 7U);
  for (const json& row : report.at("cases")) {
    expect_measured(row.at("weft"));
    for (const json& rival : row.at("rivals")) expect_measured(rival);
  }
}

TEST_F(Bench, FarMemoryMirrorsAndDrainsAreMeasured) {
  const json report = json::parse(
      output({"compare", "--quick", "--json", "--only", "far", "--only", "mirror", "--only", "drain"}));
  if (report.at("cases").size() == 3) GTEST_SKIP() << report.at("left_out");
  ASSERT_EQ(report.at("cases").size(), 6U);
  for (const json& row : report.at("cases")) {
    expect_measured(row.at("weft"));
    for (const json& rival : row.at("rivals")) expect_measured(rival);
  }
  ASSERT_EQ(report.at("gauges").size(), 2U);
  for (const json& row : report.at("gauges")) EXPECT_GT(row.at("value"), 0) << row;
}

TEST_F(Bench, HeapsRaceUnderTheirOwnNamesAndAreWeighed) {
  const json report = json::parse(output({"compare", "--quick", "--json", "--only", "small churn", "--only",
                                          "consumer, malloc", "--only", "python"}));
  if (report.at("cases").empty()) GTEST_SKIP() << report.at("left_out");
  EXPECT_EQ(report.at("cases").size(), 6U);
  for (const json& row : report.at("cases")) {
    expect_raced(row);
    for (const json& rival : row.at("rivals"))
      EXPECT_THAT(rival.at("carrier"), HasSubstr(rival.at("name").get<std::string>()));
  }
  EXPECT_THAT(texts(report.at("cases").at(0).at("rivals"), "name"),
              ElementsAre("mimalloc", "memkind", "jemalloc", "glibc"));
  EXPECT_EQ(report.at("growth").size(), 2U);
  EXPECT_THAT(texts(report.at("memory"), "measure"), testing::Contains(HasSubstr("leased")));
  for (const json& row : report.at("memory")) EXPECT_GT(row.at("weft").at("value"), 100'000) << row;
}

TEST_F(Bench, TheMappedPathNeitherAllocatesNorCallsTheKernel) {
  const json report =
      json::parse(output({"compare", "--json", "--only", "mapped alloc", "--only", "system"}));
  ASSERT_EQ(report.at("gauges").size(), 2U);
  for (const json& gauge : report.at("gauges")) EXPECT_EQ(gauge.at("value"), 0) << gauge;
}

TEST_F(Bench, PackingRacesBothDirectionsAndSidesOnBothPaths) {
  const json report =
      json::parse(output({"packing", "--quick", "--json", "--only", "x 12 bytes", "--only", "X 64 kib"}));
  EXPECT_EQ(report.at("cases").size(), 16U);
  for (const json& row : report.at("cases")) expect_raced(row);
}

TEST_F(Bench, MarkdownHasARowForEachEntrant) {
  const std::string text = output({"compare", "--quick", "--markdown", "--only", "mapped*MiB"});
  for (const char* row : {"| Case | By | Median |", "| mapped 1 MiB put | weft |", "| memcpy |",
                          "| libfabric shm |", "| UCX shm |"}) {
    EXPECT_THAT(text, HasSubstr(row));
  }
  EXPECT_THAT(text, Not(HasSubstr("8-byte")));
}

TEST_F(Bench, ABriefSweepHasAColumnForEachBlockSize) {
  const std::string text = output({"packing", "--quick", "--brief", "--only", "mapped put*region*x 16 "});
  EXPECT_THAT(text,
              testing::ContainsRegex("Case +Against +Target +16 bytes +16 KiB\n"
                                     "mapped put, strided region +weft, by hand +0.95x( +!?[0-9.]+){2}\n"
                                     "mapped put, strided region +plain loop +0.9x( +!?[0-9.]+){2}\n"));
}

TEST_F(Bench, BadArgumentsAreNamed) {
  expect_refused({"compare", "--only", "tcp", "--only", "infiniband"}, "no case matches 'infiniband'");
  expect_refused({"compare", "--json", "--markdown"}, "excludes");
  expect_refused({"leases", "--clients=4001"}, "4000");
}

TEST_F(Bench, LeasesAreTimedAloneAndInACrowd) {
  const json gauges =
      json::parse(output({"leases", "--leases=200", "--clients=4", "--samples=5", "--hold=1", "--json"}))
          .at("gauges");
  EXPECT_THAT(texts(gauges, "name"), testing::IsSupersetOf({"acquire, first byte and release, fabric",
                                                            "acquire at 200 leases over at 2, whole",
                                                            "service's peak resident size"}));
  for (const json& gauge : gauges) {
    EXPECT_TRUE(gauge.at("value") > 0 || gauge.at("unit") == "%") << gauge;
  }
}

TEST_F(Bench, AnInterruptLeavesNoProcessOrFile) {
  Process bench(command({"compare", "--only", "mapped"}));
  const std::string pid = std::to_string(bench.pid());
  std::vector<pid_t> children;
  // The service, the agent, and the target of a peer.
  ASSERT_TRUE(eventually([&] {
    std::istringstream list(read_file("/proc/" + pid + "/task/" + pid + "/children"));
    children.assign(std::istream_iterator<pid_t>(list), {});
    return children.size() >= 3;
  }));
  bench.signal(SIGINT);
  EXPECT_EQ(bench.wait(), 128 + SIGINT);
  for (const pid_t child : children) EXPECT_FALSE(std::filesystem::exists("/proc/" + std::to_string(child)));
}

TEST(Microbench, EveryCaseLeavesTheRightBytes) {
  const Result result =
      run({{program("weft-microbench"), "--benchmark_min_time=0", "--benchmark_format=json"}});
  ASSERT_EQ(result.status, 0) << result.err;
  const json cases = json::parse(result.out).at("benchmarks");
  EXPECT_THAT(texts(cases, "name"),
              testing::IsSupersetOf({"get<8>", "strided/scatter/block:8", "chain/straight/reads:8"}));
  for (const json& row : cases) EXPECT_FALSE(row.contains("error_occurred")) << row;
}

}  // namespace
}  // namespace weft::test
