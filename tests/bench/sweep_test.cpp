// The sweeps of weft-bench. No test here depends on how long anything takes.
#include <regex>
#include <set>
#include <sstream>

#include "tests/bench/command.hpp"
#include "tests/support/hosts.hpp"

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

const Words briefly{"--time", "2ms"};

class Sweep : public Bench {
 protected:
  json rows(const Words& arguments, const Environment& environment = {}) const {
    return json::parse(output(arguments + briefly + Words{"--json"}, environment)).at("benchmarks");
  }
};

void expect_measured(const json& row) {
  EXPECT_GT(row.at("iterations"), 0) << row;
  EXPECT_GT(row.at("real_time"), 0) << row;
  EXPECT_GT(row.at("samples"), 0) << row;
  EXPECT_EQ(row.contains("p99.9_ns"), row.at("samples") >= 1000) << row;
  double lower = 0;
  for (const char* key : {"min_ns", "p50_ns", "p90_ns", "p99_ns", "p99.9_ns", "max_ns"}) {
    const double time = row.value(key, lower);
    EXPECT_GE(time, std::exchange(lower, time)) << row;
  }
}

struct Kind {
  std::string test;
  Words options;
  std::size_t mapped;  ///< how many series it has on each path
  std::size_t fabric;
  std::size_t nvme;
};

class EverySweep : public Sweep, public testing::WithParamInterface<Kind> {};

// Each run checks its own bytes, and fails if they are wrong.
TEST_P(EverySweep, RunsOnEachPathAtEachDepthAndCountOfThreads) {
  const auto& [test, options, mapped, fabric, nvme] = GetParam();
  const Words paths = test == "block" ? Words{} : Words{"--path", "mapped,fabric,nvme"};
  std::map<std::string, std::size_t> points_on;
  std::set<std::string> names;
  for (const json& row : rows(Words{test, "--depths", "1,3", "--threads", "1,2"} + paths + options)) {
    expect_measured(row);
    const std::string name = row.at("name");
    EXPECT_TRUE(names.insert(name).second) << name;
    std::smatch parts;
    ASSERT_TRUE(std::regex_search(name, parts, std::regex("^" + test + "/[a-z-]+/([a-z]+)/any/"))) << name;
    ++points_on[parts[1]];
  }
  EXPECT_EQ(points_on["mapped"], 4 * mapped);
  EXPECT_EQ(points_on["fabric"], 4 * fabric);
  EXPECT_EQ(points_on["nvme"], 4 * nvme);
}

INSTANTIATE_TEST_SUITE_P(
    , EverySweep,
    testing::Values(Kind{"latency", {"--sizes", "1"}, 2, 2, 2},
                    Kind{"bandwidth", {"--sizes", "100001", "--span", "1M", "--ops", "random-put"}, 1, 1, 1},
                    Kind{"rate", {"--ops", "put"}, 1, 1, 1},
                    Kind{"loaded", {"--loads", "50", "--span", "1M"}, 1, 1, 1},
                    Kind{"chase", {"--sizes", "64K"}, 1, 1, 1},
                    Kind{"strides", {"--sizes", "12", "--blocks", "5", "--gap", "3"}, 2, 2, 2},
                    Kind{"chains", {"--steps", "250"}, 1, 1, 1},
                    Kind{"atomics", {"--ops", "add,cas,swap", "--sizes", "4"}, 3, 3, 0},
                    Kind{"block", {"--sizes", "4K", "--span", "1M"}, 0, 0, 4},
                    Kind{"alloc", {"--sizes", "100"}, 2, 1, 1},
                    Kind{"acquire", {"--sizes", "4K", "--ops", "release"}, 1, 1, 1}),
    [](const auto& one) { return one.param.test; });

TEST_F(Sweep, ListsAreTakenAsPeopleTypeThem) {
  std::vector<std::uint64_t> sizes;
  for (const json& row : rows({"latency", "--ops", "GET", "--sizes", "3..20, 64 kib,6", "--path", "Mapped"}))
    sizes.push_back(row.at("size"));
  EXPECT_THAT(sizes, ElementsAre(3, 6, 12, 20, 65536));
}

TEST_F(Sweep, RatesAgreeWithTimesAndSizes) {
  const json row = rows({"strides", "--ops", "get", "--sizes", "16", "--blocks", "10"}).at(0);
  const double rate = row.at("items_per_second");
  EXPECT_NEAR(rate * row.at("real_time").get<double>(), 1e9, 1);
  EXPECT_DOUBLE_EQ(row.at("bytes_per_second"), 160 * rate);
}

TEST_F(Sweep, WithoutALoadOnlyTheProbeRuns) {
  const json found = rows({"loaded", "--loads", "0,100", "--span", "1M"});
  EXPECT_EQ(found.at(0).at("bytes_per_second"), 0);
  EXPECT_GT(found.at(1).at("bytes_per_second"), 0);
  for (const json& row : found) expect_measured(row);
}

TEST_F(Sweep, EachTierIsMeasuredInTurn) {
  EXPECT_THAT(texts(rows({"chase", "--sizes", "4K", "--tier", "latency,capacity"}), "name"),
              ElementsAre("chase/get/mapped/latency/size:4096/depth:1/threads:1",
                          "chase/get/mapped/capacity/size:4096/depth:1/threads:1"));
}

TEST_F(Sweep, OneRunGivesEveryFormat) {
  const TemporaryDirectory folder;
  const std::string text =
      output(Words{"bandwidth", "--sizes", "1K,4K", "--span", "1M", "--ops", "get", "-o", folder / "a.CSV",
                   "-o", folder / "a.html", "-o", folder / "a.json", "-o", folder / "a.md"} +
             briefly);
  EXPECT_THAT(text,
              ContainsRegex("\n# Size +Bandwidth \\(MB/s\\)[^\n]*\n1024 +[0-9.]+ [^\n]*\n4096 +[0-9.]+ "));
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);)
    EXPECT_THAT(line, testing::MatchesRegex("(#.*|[-0-9. ]*)"))
        << "plotting programs read the table as it is";

  const json second = json::parse(read_file(folder / "a.json")).at("benchmarks").at(1);
  EXPECT_THAT(
      read_file(folder / "a.CSV"),
      ContainsRegex("^test,operation,path,place,pool,size,depth,threads,load,blocks,steps,span,operations,"
                    "[^\n]*\n[^\n]*\nbandwidth,get,mapped,\"any\",\"[^\"]+\",4096,16,1,,,,1048576," +
                    second.at("iterations").dump() + ",[^\n]*\n$"));
  EXPECT_THAT(read_file(folder / "a.md"), HasSubstr("\n| 4 KiB | "));

  const std::string page = read_file(folder / "a.html");
  for (const char* part : {"<polyline points=", "<td>4 KiB</td>", "class=\"box memory\"", "Core"})
    EXPECT_THAT(page, HasSubstr(part));
  EXPECT_THAT(page, Not(ContainsRegex("<script|<link|<img|url\\(|href=\"[^#]|[ ,\"]-?(nan|inf)[ ,\"]")));
}

TEST_F(Sweep, WhatAPathCannotDoIsSaid) {
  EXPECT_THAT(
      output(Words{"alloc", "--path", "fabric", "--sizes", "16"} + briefly),
      HasSubstr(
          "# Left out: alloc heap on the fabric path, because a heap needs memory that can be mapped."));
  expect_refused({"atomics", "--path", "nvme"}, "block regions have no atomics");
}

TEST_F(Sweep, BadArgumentsAreNamedBeforeAnythingRuns) {
  expect_refused({"latency", "--sizes", "8,lots"}, "lots");
  expect_refused({"latency", "--sizes", "0"}, "give from 1 byte to 64 GiB");
  expect_refused({"latency", "--sizes", "4K..8"}, "must rise");
  expect_refused({"latency", "--sizes", "64G", "--depths", "65536"}, "a quarter of this host's memory");
  expect_refused({"latency", "--sizes", "1..1M", "--depths", "1..64K", "--threads", "1..1K", "--ops",
                  "get,put,random-get"},
                 "up to 10000");
  expect_refused({"latency", "--threads", "1025"}, "give from 1 to 1024");
  expect_refused({"latency", "--ops", "fetch"}, "random-get");
  expect_refused({"latency", "--samples", "0"}, "--samples");
  expect_refused({"latency", "--time", "0"}, "from 1ms to 1h");
  expect_refused({"latency", "--path", "pigeon"}, "pigeon");
  expect_refused({"latency", "--tier", "pool=nowhere"}, "nowhere");
  expect_refused({"atomics", "--sizes", "6"}, "4 or 8 bytes");
  expect_refused({"chains", "--steps", "251"}, "give from 1 to 250");
  expect_refused({"all", "--csv", "--html"}, "excludes");
  expect_refused({"all", "-o", "report.pdf"}, "end it in .html");
  expect_refused({"all", "-o", "/nowhere/report.html"}, "No such file");
}

TEST_F(Sweep, ItUsesTheServiceThatIsSetAndAFailureKeepsThePointsBeforeIt) {
  Fabric fabric;
  const Words arguments = Words{"acquire", "--sizes", "4K,1G", "--csv"} + briefly;
  Result result = run(command(arguments, fabric.environment()));
  EXPECT_EQ(result.status, 1) << "the service has no memory yet";
  EXPECT_EQ(result.out, "");

  fabric.add_agent();
  result = run(command(arguments, fabric.environment()));
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("acquire on the mapped path, size 1 GiB: "));
  EXPECT_THAT(result.out, HasSubstr(",4096,1,1,"));
}

TEST_F(Sweep, ItMeasuresAnotherHostsMemory) {
  std::optional<TwoHosts> hosts;
  try {
    hosts.emplace();
  } catch (const std::exception& error) {
    GTEST_SKIP() << "cannot make two joined network namespaces: " << error.what();
  }
  const TemporaryDirectory state;
  const Daemon service(
      {hosts->head.inside({program("weftd"), "--dir", state.path(), "--listen", "10.77.0.1:8443"})});
  const Environment environment{{"WEFT_SERVICE", "https://10.77.0.1:8443"},
                                {"WEFT_CA", state / "ca.pem"},
                                {"WEFT_TOKEN", read_file(state / "admin.token")},
                                {"WEFT_TIMEOUT", "30s"},
                                {"FI_PROVIDER", "tcp"},
                                {"FI_TCP_IFACE", ""}};
  const Daemon agent({hosts->node.inside({program("weftd"), "--join", "10.77.0.1:8443", "--memory", "64M",
                                          "--block", "128M", "--pool", "node7"}),
                      environment});

  for (const auto& [test, name] :
       {std::pair{"latency", "latency/put/fabric/"}, {"block", "block/put/nvme/"}}) {
    const Result result =
        run({hosts->head.inside(
                 Words{program("weft-bench"), test, "--ops", "put", "--sizes", "4K", "--json"} + briefly),
             environment});
    ASSERT_EQ(result.status, 0) << result.err;
    const json row = json::parse(result.out).at("benchmarks").at(0);
    EXPECT_THAT(row.at("name"), testing::StartsWith(name));
    EXPECT_THAT(row.at("label"), HasSubstr("pool node7"));
  }
}

}  // namespace
}  // namespace weft::test
