// Each example checks its own results, and says what carried them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::Not;

enum class Setting { embedded, mapped, tcp };

Result run_example(const std::string& name, Setting setting) {
  Command command;
  if (setting != Setting::embedded) command.argv = {program("weft"), "up", "--block", "64M", "--"};
  command.argv.push_back(build_path("examples/" + name));
  if (setting == Setting::tcp) command.environment = {{"WEFT_TRANSPORT", "fabric"}, {"FI_PROVIDER", "tcp"}};
  return run(command, {}, 5min);
}

class Example : public testing::TestWithParam<Setting> {
 protected:
  static std::string output_of(const std::string& name) {
    const Result result = run_example(name, GetParam());
    EXPECT_EQ(result.status, 0) << result.out << result.err;
    return result.out;
  }

  static testing::Matcher<std::string> took_the_path() {
    if (GetParam() == Setting::tcp) return HasSubstr("tcp");
    return Not(HasSubstr("tcp"));
  }
};

TEST_P(Example, HelloReadsBackItsGreeting) {
  EXPECT_THAT(output_of("hello"), AllOf(HasSubstr("hello, weft"), took_the_path()));
}

TEST_P(Example, TourMovesEveryByte) {
  EXPECT_THAT(output_of("tour"), AllOf(HasSubstr("every byte is right"), took_the_path()));
}

TEST_P(Example, ColumnInCTouchesOnlyItsColumn) {
  EXPECT_EQ(output_of("column"), "0 of 1024 cells are wrong\n");
}

TEST_P(Example, HaloExchangeMatchesOneProcess) {
  EXPECT_THAT(output_of("halo"), AllOf(HasSubstr("rank 0 is right"), HasSubstr("rank 1 is right"),
                                       HasSubstr("rank 2 is right"), took_the_path()));
}

TEST_P(Example, HashTableLooksUpInOneRoundTrip) {
  const std::string trips = GetParam() == Setting::tcp ? "1200" : "0";
  EXPECT_THAT(output_of("hash_table"), HasSubstr("1200 lookups, 0 wrong, " + trips + " round trips"));
}

std::string name_of(const testing::TestParamInfo<Setting>& setting) {
  return std::array{"Embedded", "Mapped", "Tcp"}.at(static_cast<std::size_t>(setting.param));
}

INSTANTIATE_TEST_SUITE_P(, Example, testing::Values(Setting::embedded, Setting::mapped, Setting::tcp),
                         name_of);

TEST(Demo, UsesEachPathAndAHeap) {
  const Result result = run_example("demo", Setting::mapped);
  EXPECT_EQ(result.status, 0) << result.err;
  for (const char* line :
       {"64 apart, in 0 round trips", "64 apart, in 1 round trip", "8 nodes, in 0 round trips",
        "8 nodes, in 1 round trip", "a heap on the lease", "NVMe/TCP", "and flushed it"}) {
    EXPECT_THAT(result.out, HasSubstr(line));
  }
}

}  // namespace
}  // namespace weft::test
