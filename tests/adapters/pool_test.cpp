// The leases of programs under `weft run --pool`.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/support/fabric.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

class RunOnPool : public testing::Test {
 protected:
  RunOnPool() { fabric.add_agent({.memory = "96M", .pool = "cxl0"}); }

  Command scene(const std::string& name, const std::string& pool = "cxl0") const {
    return {{program("weft"), "run", "--pool", pool, "--", test_program("unaware_program"), name},
            fabric.environment()};
  }

  std::size_t leases() const {
    return nlohmann::json::parse(run({{program("weft"), "leases", "--json"}, fabric.environment()}).out)
        .size();
  }

  /// The command's and its parent's.
  static std::pair<pid_t, pid_t> pids_of(Process& holder) {
    std::pair<pid_t, pid_t> pids;
    std::istringstream(holder.read_line()) >> pids.first >> pids.second;
    return pids;
  }

  static std::string grow(Process& holder) {
    holder.write("\n");
    return holder.read_line();
  }

  Fabric fabric{{.lease_term = "2s"}};
};

TEST_F(RunOnPool, AllLeasesAreBackWhenItReturns) {
  Process holder(scene("hold"));
  pids_of(holder);
  EXPECT_EQ(grow(holder), "lease");
  EXPECT_GE(leases(), 2U);
  EXPECT_EQ(holder.finish().status, 0);
  EXPECT_EQ(leases(), 0U);
}

TEST_F(RunOnPool, AKilledCommandsLeasesAreBackWhenItReturns) {
  Process holder(scene("hold"));
  const pid_t command = pids_of(holder).first;
  grow(holder);
  ::kill(command, SIGKILL);
  EXPECT_EQ(holder.wait(), 128 + SIGKILL);
  EXPECT_EQ(leases(), 0U);
}

TEST_F(RunOnPool, KillingItEndsTheCommandAndTheLeases) {
  Process holder(scene("hold"));
  const pid_t command = pids_of(holder).first;
  grow(holder);
  holder.kill();
  EXPECT_TRUE(eventually([&] { return ::kill(command, 0) != 0 && leases() == 0; }));
}

TEST_F(RunOnPool, OnlyForkCopies) {
  EXPECT_EQ(run(scene("spawn_copies_nothing")).out, "spawn copies nothing\nfork copies\n");
}

TEST_F(RunOnPool, ADaemonKeepsGettingLeasesAfterItHasReturned) {
  Process front(scene("daemonise"));
  pids_of(front);
  EXPECT_EQ(front.wait(), 0);
  EXPECT_EQ(grow(front), "lease");
  front.close_input();
  EXPECT_TRUE(eventually([&] { return leases() == 0; }));
}

TEST_F(RunOnPool, WithoutItsBrokerTheCommandKeepsItsDataAndSaysWhereItGrows) {
  Command command = scene("hold");
  command.argv.insert(command.argv.end() - 2, {"sh", "-c", "echo $PPID; \"$@\"; true", "sh"});
  Process front(command);
  const pid_t broker = std::stoi(front.read_line());
  pids_of(front);
  EXPECT_EQ(grow(front), "lease");
  ::kill(broker, SIGKILL);
  front.wait();
  EXPECT_EQ(grow(front), "private");
  EXPECT_EQ(grow(front), "private");
  EXPECT_THAT(front.errors(), HasSubstr("ordinary memory"));
}

TEST_F(RunOnPool, AFullPoolIsNamed) {
  const Result result = run(scene("exhaust"));
  EXPECT_THAT(result.out, testing::MatchesRegex("Cannot allocate memory after 9[0-5] MiB\nusable\n"));
  EXPECT_THAT(result.err, HasSubstr("cxl0"));
}

TEST_F(RunOnPool, APoolThatIsNotThereStopsItBeforeTheCommand) {
  const Result result = run(scene("where", "cxl9"));
  EXPECT_EQ(std::pair(result.status, result.out), std::pair(1, std::string()));
  EXPECT_THAT(result.err, HasSubstr("cxl9"));
}

}  // namespace
}  // namespace weft::test
