#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <csignal>

#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace weft::test {
namespace {

TEST(Support, RunCapturesBothStreamsAndTheStatus) {
  const std::string input(1 << 20, 'x');
  const Result result = run({{"sh", "-c", "cat; echo $WORD >&2; exit 3"}, {{"WORD", "hello"}}}, input);
  EXPECT_EQ(result.status, 3);
  EXPECT_TRUE(result.out == input);
  EXPECT_EQ(result.err, "hello\n");
}

TEST(Support, ChildsSanitizerReportFailsTheTest) {
  for (const char* report : {"WARNING: ThreadSanitizer: data race", "a.cpp:1:2: runtime error: shift"}) {
    const Command reporter{{"sh", "-c", "echo $0 >&2", report}};
    EXPECT_NONFATAL_FAILURE(run(reporter), report);
  }
}

TEST(Support, FrozenChildAnswersOnlyOnceThawed) {
  Process cat({{"cat"}});
  cat.freeze();
  cat.write("one\n");
  EXPECT_THROW(cat.read_line(50ms), std::runtime_error);
  cat.thaw();
  EXPECT_EQ(cat.read_line(), "one");
  EXPECT_EQ(cat.kill(), 128 + SIGKILL);
}

TEST(Support, ChildDiesWithItsParent) {
  Process parent = Process::fork([] {
    Process child({{"sh", "-c", "echo $$; exec sleep 600"}});
    std::printf("%s\n", child.read_line().c_str());
    std::fflush(stdout);
    return child.wait();
  });
  const std::string status = "/proc/" + parent.read_line() + "/status";
  parent.kill();
  EXPECT_TRUE(eventually([&] { return run({{"grep", "-q", "State:.[^Z]", status}}).status != 0; }));
}

TEST(Support, UsersSettingsDoNotReachATest) {
  if (std::getenv("AS_THE_USER_RUNS_IT") != nullptr) {
    EXPECT_EQ(std::getenv("WEFT_SERVICE"), nullptr);
    EXPECT_EQ(std::getenv("FI_PROVIDER"), nullptr);
    EXPECT_EQ(current_environment()["WEFT_CONFIG"], source_path("tests/support/empty.toml"));
    return;
  }
  const Result result = run({{test_program("support_test"), "--gtest_filter=*UsersSettings*"},
                             {{"AS_THE_USER_RUNS_IT", "1"},
                              {"ISOLATED_FOR_WEFT_TESTS", ""},
                              {"WEFT_SERVICE", "https://127.0.0.1:1"},
                              {"WEFT_CONFIG", "theirs.toml"},
                              {"FI_PROVIDER", "udp"}}});
  EXPECT_EQ(result.status, 0) << result.out;
}

}  // namespace
}  // namespace weft::test
