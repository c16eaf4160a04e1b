// A primary and a follower in one thread, so that a test decides what each has heard.
#include "transports/mirror/replica.hpp"

#include <gtest/gtest.h>
#include <sys/epoll.h>

#include "tests/support/wait.hpp"
#include "tests/transports/program/request.hpp"
#include "transports/program/serve.hpp"
#include "transports/tether/channel.hpp"
#include "transports/tether/socket.hpp"

namespace weft::mirror {
namespace {

using namespace std::chrono_literals;
using test::eventually;
using test::RawRequest;
namespace wire = program::wire;

struct Server {
  struct Reply {
    std::vector<std::byte> bytes;
    program::Clearance clearance;

    int status() const { return test::first_answer(bytes).status; }
    std::uint64_t previous() const { return *reinterpret_cast<const std::uint32_t*>(&bytes.at(20)); }
  };

  Reply serve(const RawRequest& request) {
    std::vector<std::byte> reply(wire::frame_bytes);
    reply.resize(workbench->serve(request.bytes(), {{RawRequest::region, replica.memory(true)}}, reply));
    return {reply, workbench->take_clearance()};
  }

  std::vector<std::uint64_t> words = std::vector<std::uint64_t>(100'000);
  base::Fd epoll{epoll_create1(0)};
  std::vector<Replica*> active;
  Replica replica{
      {reinterpret_cast<std::byte*>(words.data()), {words.size() * 8, true}}, epoll.get(), active};
  std::unique_ptr<program::Workbench> workbench = std::make_unique<program::Workbench>();
};

class Replicas : public testing::Test {
 protected:
  void connect(bool whole) {
    const base::Fd listener = tether::Address(tether::ip_rail("127.0.0.1", 0)).listen();
    const base::Descriptor intake{
        .extents = {{0, 0, {{.rails = {tether::Address::of(listener.get()).rail()}}}}}};
    follower.replica.step_down();
    primary.replica.lead({{"follower", intake, whole}}, {}, [] { return ""; });
    base::Fd socket;
    ASSERT_TRUE(eventually(
        [&] { return primary.replica.advance(true), bool(socket = tether::accept_from(listener.get())); }));
    tether::Channel greeter{base::Fd(dup(socket.get()))};
    ASSERT_TRUE(eventually([&] { return primary.replica.advance(true), greeter.receive().has_value(); }));
    follower.replica.take_feed(std::move(socket));
  }

  template <class Done>
  bool run_until(Done done) {
    return eventually([&] { return primary.replica.advance(true), follower.replica.advance(true), done(); });
  }
  bool clears(const Server::Reply& reply) {
    return run_until([&] { return !reply.clearance.is_pending(); });
  }
  bool is_whole() const {
    std::vector<base::FeedReport> reports;
    primary.replica.report(reports);
    return reports.at(0).state == base::FeedReport::State::whole;
  }
  void promote() {
    follower.replica.disconnect();
    follower.replica.lead({}, {}, {});
  }
  static RawRequest increment(std::uint64_t serial) {
    return RawRequest().atomic_once(0, WEFT_ATOMIC_ADD, {1, serial, 0, 0});
  }

  Server primary, follower;
};

TEST_F(Replicas, AWriteAndEveryReadAfterItWaitForTheFollower) {
  connect(true);
  const Server::Reply write = primary.serve(RawRequest().contiguous(true, 8, 8));
  const Server::Reply read = primary.serve(RawRequest().contiguous(false, 8, 8));
  primary.replica.advance(true);
  EXPECT_TRUE(write.clearance.is_pending() && read.clearance.is_pending());
  ASSERT_TRUE(clears(read));
  EXPECT_FALSE(write.clearance.is_pending());
  EXPECT_EQ(follower.words, primary.words);
  EXPECT_EQ(follower.serve(RawRequest().contiguous(false, 8, 8)).status(), WEFT_ERROR_STALE_EPOCH);
}

TEST_F(Replicas, ARepeatedAtomicGetsItsFirstAnswerFromEitherCopy) {
  // The first is older than the follower, which gets its receipt with the copy.
  primary.serve(increment(1));
  connect(false);
  ASSERT_TRUE(run_until([&] { return is_whole(); }));
  EXPECT_EQ(primary.serve(increment(1)).previous(), 0U);
  promote();
  EXPECT_EQ(follower.serve(increment(1)).previous(), 0U);
  EXPECT_EQ(follower.serve(increment(2)).previous(), 1U);
  EXPECT_EQ(follower.serve(increment(2)).previous(), 1U);
  EXPECT_EQ(follower.words[0], 2U);
}

TEST_F(Replicas, ARepeatedPutDoesNotUndoWhatCameAfterIt) {
  connect(true);
  const RawRequest put = RawRequest().put_once(0, 8, {2, 1, 0, 0});
  ASSERT_TRUE(clears(primary.serve(put)));
  const std::uint64_t written = follower.words[0];
  ASSERT_NE(written, 0U);
  ASSERT_TRUE(clears(primary.serve(increment(1))));
  promote();
  EXPECT_EQ(follower.serve(put).status(), WEFT_OK);
  EXPECT_EQ(follower.words[0], written + 1);
}

TEST_F(Replicas, ACopyHasTheWritesThatWereMadeWhileItWasTaken) {
  std::fill_n(primary.words.begin() + 40'000, 50'000, 7);
  connect(false);
  std::uint64_t offset = 0;
  Server::Reply last;
  ASSERT_TRUE(run_until([&] {
    last = primary.serve(RawRequest().strided(true, offset += 8, 64, 8, {8, 99'000}));
    return is_whole();
  }));
  ASSERT_TRUE(clears(last));
  EXPECT_EQ(follower.words, primary.words);
}

TEST_F(Replicas, ADeposedPrimaryAnswersNothingOnceItsPromiseIsOver) {
  connect(true);
  ASSERT_TRUE(clears(primary.serve(increment(1))));
  std::this_thread::sleep_until(follower.replica.disconnect() - program::vouching_time);
  Server::Reply read = primary.serve(RawRequest().contiguous(false, 0, 8));
  primary.replica.advance(true);
  ASSERT_TRUE(read.clearance.is_pending());
  primary.replica.close();
  EXPECT_FALSE(read.clearance.is_pending());
  EXPECT_EQ(read.clearance.release(read.bytes).size(), sizeof(wire::Header));
}

TEST_F(Replicas, APrimaryGoesOnAloneOnlyWhenItIsToldTo) {
  connect(true);
  follower.replica.close();
  const Server::Reply write = primary.serve(increment(1));
  ASSERT_TRUE(run_until([&] { return !primary.replica.is_restless(); }));
  EXPECT_TRUE(write.clearance.is_pending());
  primary.replica.lead({}, {}, {});
  EXPECT_FALSE(write.clearance.is_pending());
}

}  // namespace
}  // namespace weft::mirror
