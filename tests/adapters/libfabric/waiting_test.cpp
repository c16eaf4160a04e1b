// Sleeping, and threads.
#include <poll.h>

#include "tests/adapters/libfabric/node.hpp"

namespace weft::test {
namespace {

constexpr int patience_ms = 60'000;

class Sleepers : public Pair {
 protected:
  Sleepers() : Pair({.threading = FI_THREAD_SAFE, .wait = FI_WAIT_FD, .apart = true}) {}

  /// As an event loop waits.
  static Outcome sleep_for_next(const Node& node) {
    pollfd readable{.events = POLLIN};
    must(fi_control(&node.cq->fid, FI_GETWAIT, &readable.fd));
    for (;;) {
      if (const std::optional<Outcome> outcome = node.poll()) return *outcome;
      fid* queue = &node.cq->fid;
      if (fi_trywait(node.fabric, &queue, 1) == 0)
        must(poll(&readable, 1, patience_ms) == 1 ? 0 : -FI_ETIMEDOUT);
    }
  }
};

TEST_P(Sleepers, WakeForEveryMessageAndNeverWhenIdle) {
  const auto play = [](const Node& node, bool serves) {
    for (const std::size_t size : telling_sizes) {
      for (int round = 0; round < 10; ++round) {
        Bytes bytes = serves ? noise(size, round) : Bytes(size);
        for (const bool sends : {serves, !serves}) {
          must(sends ? fi_send(node.ep, bytes.data(), size, nullptr, 0, nullptr)
                     : fi_recv(node.ep, bytes.data(), size, nullptr, 0, nullptr));
          must(-sleep_for_next(node).err);
        }
        ASSERT_TRUE(same_bytes(bytes, noise(size, round)));
      }
    }
    // An answer to the last large message may still be waiting for room.
    for (fid* queue = &node.cq->fid; fi_trywait(node.fabric, &queue, 1) != 0;) node.poll();
  };
  std::jthread other(play, std::cref(b), false);
  play(a, true);
  other.join();

  pollfd readable{.events = POLLIN};
  must(fi_control(&a.cq->fid, FI_GETWAIT, &readable.fd));
  EXPECT_TRUE(eventually([&] {
    fid* queue = &a.cq->fid;
    return fi_trywait(a.fabric, &queue, 1) == 0 && poll(&readable, 1, 100) == 0;
  }));
}

TEST_P(Sleepers, ABlockingReadTimesOutOrIsSignalled) {
  fi_cq_tagged_entry entry{};
  EXPECT_EQ(fi_cq_sread(a.cq, &entry, 1, nullptr, 10), -FI_EAGAIN);
  EXPECT_EQ(fi_cntr_wait(a.sent, 1, 10), -FI_ETIMEDOUT);
  const std::jthread reader([&] { EXPECT_EQ(fi_cq_sread(a.cq, &entry, 1, nullptr, -1), -FI_EAGAIN); });
  const std::jthread counter([&] { EXPECT_EQ(fi_cntr_wait(a.sent, 3, -1), 0); });
  EXPECT_EQ(fi_cntr_wait(b.sent, 1, 20), -FI_ETIMEDOUT);
  must(fi_cq_signal(a.cq));
  must(fi_cntr_add(a.sent, 3));
}

TEST_P(Sleepers, ThreadsShareAnEndpointAndEachWakesForItsOwn) {
  constexpr std::uint64_t threads = 4;
  constexpr std::uint64_t each = 300;
  Bytes counter(8);
  b.expose(counter, 1);
  std::vector<std::uint64_t> received(threads * each);
  {
    std::vector<std::jthread> running;
    for (std::uint64_t thread = 0; thread < threads; ++thread) {
      running.emplace_back([&, thread] {
        for (std::uint64_t i = 0, one = 1; i < each; ++i) {
          const iovec iov{&i, sizeof i};
          const fi_msg_tagged message{&iov, nullptr, 1, 0, thread};
          must(fi_tsendmsg(a.ep, &message, FI_INJECT));
          must(fi_inject_atomic(a.ep, &one, 1, 0, 0, 1, FI_UINT64, FI_SUM));
        }
        EXPECT_EQ(fi_cntr_wait(a.sent, 2 * each * (thread + 1), patience_ms), 0);
      });
      running.emplace_back([&, thread] {
        for (std::uint64_t i = 0; i < each; ++i)
          must(fi_trecv(b.ep, &received[thread * each + i], 8, nullptr, 0, thread, 0, nullptr));
        fi_cq_tagged_entry entry{};
        for (std::uint64_t i = 0; i < each; ++i)
          ASSERT_EQ(fi_cq_sread(b.cq, &entry, 1, nullptr, patience_ms), 1);
      });
    }
    EXPECT_EQ(fi_cntr_wait(b.served, 2 * each * threads, patience_ms), 0);
    EXPECT_TRUE(
        eventually([&] { return fi_cq_read(b.cq, nullptr, 0), fi_cntr_read(a.sent) == 2 * each * threads; }));
  }
  EXPECT_EQ(peek(counter, 0), threads * each);
  for (std::size_t i = 0; i < received.size(); ++i) ASSERT_EQ(received[i], i % each);
}

ON_EVERY_WAY(Sleepers);

}  // namespace
}  // namespace weft::test
