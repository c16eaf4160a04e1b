#include "base/log.hpp"

#include <gmock/gmock.h>

#include "tests/support/process.hpp"

namespace weft::base {
namespace {

TEST(Log, WritesOneLineOnStderrFromTheChosenLevelUp) {
  const auto result = test::Process::fork([] {
                        log(LogLevel::info, "hidden at first");
                        set_log_level(LogLevel::info);
                        log(LogLevel::info, "pool {} joined", "a\nb{}");
                        set_log_level(LogLevel::off);
                        log(LogLevel::error, "hidden again");
                        return 0;
                      }).finish();
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, testing::EndsWith("info: pool a\\x0ab{} joined\n"));
  EXPECT_THAT(result.err, testing::Not(testing::HasSubstr("hidden")));
}

}  // namespace
}  // namespace weft::base
