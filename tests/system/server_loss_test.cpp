// A memory server dies or falls silent under its clients.
#include <deque>
#include <filesystem>

#include "tests/support/readable.hpp"
#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

constexpr auto short_timeout = 300ms;

// Operations of every kind: more than fit in flight, and some fenced behind the rest.
class Backlog {
 public:
  Backlog(Queue& queue, const Region& region) {
    for (std::uint64_t tag = 0; tag < count; ++tag) {
      const std::span<std::byte> bytes = buffers_.emplace_back(tag % 49 < 2   ? 2_MiB
                                                               : tag % 7 == 0 ? 20_KiB
                                                                              : 512);
      Operation operation = is_get(tag) ? Operation::get(region, 0, bytes) : Operation::put(region, 0, bytes);
      if (tag % 10 == 4 || tag % 10 == 5) operation.region_layout(column_);
      if (tag % 10 == 7) operation = Operation::atomic(region, 0, Atomic::add, 1UL);
      if (tag % 10 == 9) {
        chains_.emplace_back().put(0, bytes);
        operation = Operation::run(region, chains_.back());
      }
      EXPECT_OK(queue.prepare(tag < first_fenced ? operation.tag(tag) : operation.tag(tag).fenced()));
    }
    queue.submit();
  }

  // Then takes the buffers back and writes to them.
  void expect_each_fails_once(Queue& queue, const std::vector<Errc>& errors) {
    const std::vector<Completion> completions = finish_all(queue);
    ASSERT_EQ(completions.size(), count);
    for (std::uint64_t tag = 0; tag < count; ++tag) {
      const Completion& completion = completions[tag];
      ASSERT_EQ(completion.tag(), tag);
      ASSERT_TRUE(failed_with(completion.error(), tag < first_fenced ? errors : std::vector{Errc::cancelled}))
          << tag;
      ASSERT_NE(completion.outcome(), Outcome::applied) << tag;
      fill(buffers_[tag], tag);
    }
  }

  void expect_buffers_left_alone() const {
    for (std::uint64_t tag = 0; tag < count; ++tag) {
      ASSERT_TRUE(same_bytes(buffers_[tag], noise(buffers_[tag].size(), tag))) << tag;
    }
  }

 private:
  static constexpr std::uint64_t count = 600, first_fenced = 590;
  static bool is_get(std::uint64_t tag) { return tag % 2 == 0; }

  Layout column_ = Layout::strided(8, {{64, 64}});
  std::deque<Bytes> buffers_;
  std::deque<Chain> chains_;
};

class ServerLoss : public testing::Test {
 protected:
  // A queue that is connected, however slow the machine is next to its time-out.
  Queue connected(std::chrono::nanoseconds timeout) {
    Queue queue = runtime.queue({.timeout = timeout});
    EXPECT_TRUE(eventually([&] { return !queue.store(region, 0, 0UL); }));
    return queue;
  }

  void TearDown() override { server.thaw(); }

  Fabric fabric{{.lease_term = "10min"}};
  Daemon& server = fabric.add_agent();
  Runtime runtime = open_client(fabric, Path::fabric);
  Region region = runtime.acquire({.size = 8_MiB, .name = "shared"});
};

TEST_F(ServerLoss, KilledServerEndsEachOperationOnce) {
  Queue queue = connected(5s);
  server.freeze();
  Backlog backlog(queue, region);
  server.kill();
  const std::vector errors{Errc::peer_lost, Errc::lease_ended};
  backlog.expect_each_fails_once(queue, errors);
  EXPECT_TRUE(failed_with(queue.store(region, 0, 1UL), errors));
  EXPECT_TRUE(failed_with(queue.wait_until(region, 0, Compare::equal, 1UL), errors));
  EXPECT_TRUE(failed_with(runtime.queue({.timeout = 5s}).store(region, 0, 1UL), errors));
  backlog.expect_buffers_left_alone();
}

TEST_F(ServerLoss, ServerKilledInMidTransferFailsItsClient) {
  const std::jthread killer([&, witness = runtime.attach("shared", {.mappable = true})] {
    Queue own = runtime.queue();
    EXPECT_OK(own.wait_until(witness, 1_MiB + 8, Compare::not_equal, 0UL, patience));
    server.kill();
  });
  EXPECT_TRUE(failed_with(flood(runtime, region), {Errc::peer_lost, Errc::lease_ended}));
}

TEST_F(ServerLoss, FrozenServerTimesEachOperationOutOnceAndServesAgainWhenThawed) {
  Queue queue = connected(short_timeout);
  server.freeze();
  Backlog backlog(queue, region);
  backlog.expect_each_fails_once(queue, {Errc::timed_out});
  EXPECT_ERROR(queue.store(region, 0, 1UL), timed_out);
  EXPECT_ERROR(runtime.queue({.timeout = short_timeout}).store(region, 0, 1UL), timed_out);

  server.thaw();
  Bytes bytes(2_MiB);
  EXPECT_TRUE(eventually([&] { return !queue.get(region, 0, bytes); }));
  EXPECT_TRUE(finish_all(queue).empty());
  backlog.expect_buffers_left_alone();
}

TEST_F(ServerLoss, GetThatHasArrivedInPartTimesOutAndOtherQueuesKeepTheirConnections) {
  Queue before = connected(patience), queue = connected(short_timeout), after = connected(patience);
  // More than the sockets hold, in parts that end where no full socket does.
  std::vector<Bytes> buffers(16, Bytes(1_MiB - 1));
  for (Bytes& buffer : buffers) ASSERT_OK(queue.prepare(Operation::get(region, 0, buffer)));
  queue.submit();
  for (int turn = 0; turn < 100; ++turn) ASSERT_OK(before.store(region, 0, 0UL));
  server.freeze();
  for (Queue* other : {&before, &after}) {
    ASSERT_OK(other->prepare(Operation::atomic(region, 0, Atomic::add, 1UL)));
    other->submit();
  }
  EXPECT_ERROR(finish_all(queue).back().error(), timed_out);

  server.thaw();
  for (Queue* other : {&before, &after}) EXPECT_OK(finish_all(*other).at(0).error());
}

TEST_F(ServerLoss, ThawedServerAppliesNoOldWriteOverANewerOne) {
  const Region witness = runtime.attach("shared", {.mappable = true});
  Queue bystander = connected(patience);
  for (const std::uint64_t size : {std::uint64_t{8}, 100_KiB, 8_MiB}) {
    Queue queue = connected(short_timeout);
    const Bytes older = noise(size, 1), newer = noise(8, 2);
    server.freeze();
    EXPECT_ERROR(queue.put(region, 0, older), timed_out);
    EXPECT_EQ(queue.last_failure().outcome(), Outcome::unknown);

    // The newer write aims at the end, which the older one reaches last, and is waiting at the thaw.
    const Operation overwrite = Operation::put(region, size - 8, newer);
    ASSERT_OK(queue.prepare(overwrite));
    queue.submit();
    server.thaw();
    if (finish_all(queue).at(0).error()) {
      ASSERT_TRUE(eventually([&] { return !queue.execute(overwrite); }));
    }
    // Enough traffic for the server to get through whatever its old connection still holds.
    for (int turn = 0; turn < 5; ++turn) contents(bystander, region);
    EXPECT_TRUE(same_bytes(memory_of(witness).subspan(size - 8, 8), newer)) << size;
  }
}

// A mapping needs no server, so here the newer write lands while the older one still waits in a socket.
bool all_threads_sleep(pid_t pid) {
  for (const auto& thread : std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/task")) {
    if (read_file(thread.path() / "status").find("State:\tS") == std::string::npos) return false;
  }
  return true;
}

TEST_F(ServerLoss, ServerFrozenWhileIdleAppliesNoOldWriteOverOneThroughAMapping) {
  const Region mapped = runtime.attach("shared", {.mappable = true});
  Queue bystander = connected(patience);
  for (const std::uint64_t size : {std::uint64_t{8}, 8_KiB, 100_KiB, 8_MiB}) {
    Queue queue = connected(short_timeout);
    const Bytes older = noise(size, 1), newer = noise(size, 2);
    ASSERT_TRUE(eventually([&] { return all_threads_sleep(server.process().pid()); }));
    server.freeze();
    EXPECT_ERROR(queue.put(region, 0, older), timed_out);
    EXPECT_OK(queue.put(mapped, 0, newer));
    server.thaw();
    for (int turn = 0; turn < 5; ++turn) contents(bystander, region);
    EXPECT_TRUE(same_bytes(memory_of(mapped).first(size), newer)) << size;
  }
}

TEST_F(ServerLoss, OtherServersAndMappingsKeepWorkingOnTheSameQueue) {
  fabric.add_agent({.pool = "other"});
  const Region elsewhere = runtime.acquire({.size = 4_MiB, .pool = "other"});
  const Region mapped = runtime.attach("shared", {.mappable = true});
  Queue queue = connected(patience);
  const auto expect_service = [&](std::uint64_t seed) {
    for (const Region* working : {&elsewhere, &mapped}) {
      const Bytes bytes = noise(working->size(), seed);
      EXPECT_OK(queue.put(*working, 0, bytes));
      EXPECT_TRUE(same_bytes(contents(queue, *working), bytes));
    }
  };

  server.freeze();
  Backlog backlog(queue, region);
  expect_service(1);
  std::array<Completion, 1> one;
  EXPECT_EQ(queue.reap(one), 0U) << "the others were served without waiting for the time-out";
  server.kill();
  backlog.expect_each_fails_once(queue, {Errc::peer_lost, Errc::lease_ended});
  expect_service(2);
}

TEST_F(ServerLoss, PollLoopWakesForATimeOut) {
  Queue queue = connected(short_timeout);
  server.freeze();
  ASSERT_OK(queue.prepare(Operation::atomic(region, 0, Atomic::add, 1UL)));
  queue.submit();
  std::array<Completion, 1> one;
  do {
    ASSERT_TRUE(readable(queue.arm(), 30s));
  } while (queue.reap(one) == 0);
  EXPECT_ERROR(one[0].error(), timed_out);
}

TEST_F(ServerLoss, QueueOnAFrozenServerCanBeDestroyed) {
  Counter counter{};
  {
    Queue queue = connected(short_timeout);
    server.freeze();
    ASSERT_OK(queue.prepare(Operation::atomic(region, 0, Atomic::add, 1UL).count(counter)));
    queue.submit();
  }
  EXPECT_EQ(counter.failed, 1U);
}

TEST_F(ServerLoss, RestartedServerRefusesTheOldLease) {
  Queue queue = connected(5s);
  server.restart();
  const Region fresh = runtime.acquire({.size = 8_MiB});
  const Bytes bytes = noise(8_MiB, 1);
  for (const std::size_t size : {std::size_t{8}, bytes.size()}) {
    EXPECT_TRUE(failed_with(queue.put(region, 0, std::span(bytes).first(size)),
                            {Errc::peer_lost, Errc::lease_ended}));
  }
  EXPECT_TRUE(all_zero(contents(queue, fresh)));
}

ON_EACH_PATH(ServiceLoss);

TEST_P(ServiceLoss, OpenRegionsKeepWorking) {
  Fabric fabric;
  fabric.add_agent();
  const Runtime runtime = open_client(fabric, GetParam());
  const Region region = runtime.acquire({.size = 1_MiB});
  fabric.service().kill();

  Queue queue = runtime.queue();
  EXPECT_OK(queue.put(region, 0, noise(1_MiB, 1)));
  EXPECT_TRUE(same_bytes(contents(queue, region), noise(1_MiB, 1)));
  fabric.service().restart();
}

}  // namespace
}  // namespace weft::test
