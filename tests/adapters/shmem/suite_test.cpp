// Every routine, on every path.
#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "tests/adapters/shmem/pes.hpp"
#include "tests/support/files.hpp"
#include "tests/support/hosts.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

const Environment over_tcp{{"WEFT_TRANSPORT", "fabric"}, {"FI_PROVIDER", "tcp"}};

void expect_passed(const Result& result, int mapped, int count) {
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(result.out, "passed, mapping " + std::to_string(mapped) + " of " + std::to_string(count) + "\n");
}

class ShmemSuite : public testing::TestWithParam<std::tuple<int, std::string>> {};

// Mixed, the odd PEs take tcp, also to those that map them.
TEST_P(ShmemSuite, Passes) {
  const auto& [count, path] = GetParam();
  const auto takes_tcp = [&path = path](int pe) { return path == "tcp" || (path == "mixed" && pe % 2 == 1); };
  std::vector<Command> commands(count, {{test_program("shmem_suite")}});
  for (int pe = 0; pe < count; ++pe) {
    if (takes_tcp(pe)) commands[pe].environment = over_tcp;
  }
  const std::vector<Result> results = run_pes(commands);
  for (int pe = 0; pe < count; ++pe) expect_passed(results[pe], takes_tcp(pe) ? 1 : count, count);
}

INSTANTIATE_TEST_SUITE_P(
    , ShmemSuite, testing::Combine(testing::Values(1, 2, 5), testing::Values("mapped", "tcp", "mixed")),
    [](const auto& row) { return std::get<1>(row.param) + std::to_string(std::get<0>(row.param)); });

class ShmemOnTwoHosts : public testing::Test {
 protected:
  void SetUp() override {
    try {
      hosts_ = std::make_unique<TwoHosts>();
    } catch (const std::exception& error) {
      GTEST_SKIP() << "cannot make two joined network namespaces: " << error.what();
    }
  }

  // The hosts' PEs are no arithmetic sequence.
  std::vector<Result> run_suite(const Environment& environment) const {
    std::vector<Command> commands;
    for (const Host* host : {&hosts_->head, &hosts_->head, &hosts_->node, &hosts_->head, &hosts_->node})
      commands.push_back({host->inside({test_program("shmem_suite")}), environment});
    return run_pes(commands);
  }

 private:
  std::unique_ptr<TwoHosts> hosts_;
};

TEST_F(ShmemOnTwoHosts, TheSuitePassesAndEachPeMapsItsOwnHost) {
  const std::vector<Result> results = run_suite({{"FI_WEFT_INTERFACE", "wire"}, {"FI_TCP_IFACE", "wire"}});
  for (int pe = 0; pe < 5; ++pe) expect_passed(results[pe], pe == 2 || pe == 4 ? 2 : 3, 5);
}

TEST_F(ShmemOnTwoHosts, LoopbackAloneIsRefusedWithTheCure) {
  std::string errors;
  for (const Result& result : run_suite({})) {
    EXPECT_EQ(result.status, 1);
    errors += result.err;
  }
  EXPECT_THAT(errors, HasSubstr("set FI_WEFT_INTERFACE"));
}

std::set<std::string> symbols(const std::string& file, const char* kind) {
  std::istringstream lines(run({{"nm", "-D", kind, "--format=just-symbols", file}}).out);
  std::set<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    if (line.find("@WEFT_SHMEM") != std::string::npos && !line.starts_with("WEFT_SHMEM"))
      names.insert(line.substr(0, line.find('@')));
  }
  return names;
}

TEST(ShmemLibrary, TheSuiteCallsEveryRoutineAndEachHasASecondName) {
  std::set<std::string> expected;
  for (const std::string& name : symbols(test_program("shmem_suite"), "--undefined-only"))
    expected.insert({name, 'p' + name});
  EXPECT_EQ(symbols(build_path("lib/libweft-shmem.so"), "--defined-only"), expected);
  // The synopses of 1.5, with 1.6's ibput and ibget, and the four extensions.
  EXPECT_EQ(expected.size() / 2, 1610 + 116 + 4);
}

}  // namespace
}  // namespace weft::test
