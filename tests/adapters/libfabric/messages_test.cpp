// Messages, tagged and not, on every way.
#include <set>

#include "tests/adapters/libfabric/node.hpp"

namespace weft::test {
namespace {

class Messages : public Pair {
 protected:
  using Pair::Pair;

  void send(const Bytes& bytes, std::uint64_t tag, std::uint64_t flags = 0) {
    const iovec iov{const_cast<std::byte*>(bytes.data()), bytes.size()};
    const fi_msg_tagged message{&iov, nullptr, 1, 0, tag, 0, context(tag), tag + 100};
    must(fi_tsendmsg(a.ep, &message, flags));
  }
  void receive(std::span<std::byte> bytes, std::uint64_t tag, std::uint64_t flags = 0,
               std::uint64_t ignore = 0) {
    const iovec iov{bytes.data(), bytes.size()};
    const fi_msg_tagged message{&iov, nullptr, 1, FI_ADDR_UNSPEC, tag, ignore, context(tag)};
    must(fi_trecvmsg(b.ep, &message, flags));
  }
  /// Until a peek finds it.
  Outcome await(std::uint64_t tag, std::uint64_t flags = 0) {
    Outcome seen{};
    EXPECT_TRUE(Node::until([&] {
      receive({}, tag, FI_PEEK | flags);
      return (seen = b.next()).err != FI_ENOMSG;
    }));
    return seen;
  }
};

TEST_P(Messages, ArriveWholeAtEverySizeWhetherExpectedOrNot) {
  for (const std::size_t size : telling_sizes) {
    for (const bool expected : {true, false}) {
      SCOPED_TRACE(size);
      const Bytes sent = noise(size, size + expected);
      Bytes received(size + 1);
      if (expected) receive(received, 5);
      send(sent, 5, FI_REMOTE_CQ_DATA);
      if (!expected) {
        EXPECT_EQ(await(5).len, size);
        receive(received, 5);
      }
      const Outcome arrival = b.done();
      EXPECT_EQ(arrival.flags, FI_RECV | FI_TAGGED | FI_REMOTE_CQ_DATA);
      EXPECT_EQ(std::tuple(arrival.len, arrival.tag, arrival.data, arrival.source),
                std::tuple(size, 5, 105, 0));
      EXPECT_EQ(a.done().flags, FI_SEND | FI_TAGGED);
      EXPECT_TRUE(same_bytes(std::span(received).first(size), sent));
      EXPECT_EQ(received.back(), std::byte{0});
    }
  }
  EXPECT_EQ(fi_cntr_read(a.sent), 2 * std::size(telling_sizes));
  EXPECT_EQ(fi_cntr_read(b.served), 2 * std::size(telling_sizes));
}

TEST_P(Messages, AreTruncatedWithAnErrorThatSaysByHowMuch) {
  for (const std::size_t size : {100, 1 << 20}) {
    const Bytes sent = noise(size, 1);
    Bytes received(size);
    receive(std::span(received).first(size - 40), 1);
    send(sent, 1, FI_REMOTE_CQ_DATA);
    const Outcome cut = b.next();
    EXPECT_EQ(std::tuple(cut.err, cut.len, cut.olen, cut.tag, cut.data),
              std::tuple(FI_ETRUNC, size - 40, 40, 1, 101));
    a.done();
    EXPECT_TRUE(same_bytes(std::span(received).first(size - 40), std::span(sent).first(size - 40)));
    EXPECT_TRUE(all_zero(std::span(received).last(40)));
  }
  EXPECT_EQ(fi_cntr_readerr(b.served), 2);
}

TEST_P(Messages, MatchInTheOrderSentWhateverTheirSizes) {
  std::vector<Bytes> sent;
  std::minstd_rand random(1);
  for (int i = 0; i < 60; ++i) send(sent.emplace_back(noise(telling_sizes[random() % 14], i)), i);
  std::vector<Bytes> received(sent.size(), Bytes(1 << 17));
  for (std::size_t i = 0; i < sent.size(); ++i) receive(received[i], i + 1000, 0, ~std::uint64_t{0});
  for (std::size_t i = 0; i < sent.size(); ++i) {
    const Outcome arrival = b.done();
    EXPECT_EQ(arrival.op_context, context(arrival.tag + 1000));
    EXPECT_TRUE(same_bytes(std::span(received.at(arrival.tag)).first(arrival.len), sent[arrival.tag]));
    a.done();
  }
}

TEST_P(Messages, CanBePeekedAtClaimedAndDiscarded) {
  receive({}, 1, FI_PEEK);
  EXPECT_EQ(b.next().err, FI_ENOMSG);
  for (const std::size_t size : {10, 1 << 20}) {
    const std::vector<Bytes> sent{noise(size, 1), noise(size, 2), noise(size, 3), noise(size, 4)};
    for (const Bytes& bytes : sent) send(bytes, 1);
    EXPECT_EQ(await(1, FI_DISCARD).len, size);
    await(1, FI_CLAIM);
    receive({}, 1, FI_CLAIM | FI_DISCARD);
    b.done();
    await(1, FI_CLAIM);
    Bytes received(size);
    receive(received, 1);
    b.done();
    EXPECT_TRUE(same_bytes(received, sent[3])) << "a claimed message is no other receive's";
    receive(received, 1, FI_CLAIM);
    b.done();
    EXPECT_TRUE(same_bytes(received, sent[2]));
    for (std::size_t i = 0; i < sent.size(); ++i) a.done();
  }
  EXPECT_THROW(receive({}, 1, FI_CLAIM), std::runtime_error);
}

TEST_P(Messages, ACancelledReceiveTakesNone) {
  Bytes first(1), second(1);
  receive(first, 1, 0, 3);
  receive(second, 2);
  must(fi_cancel(&b.ep->fid, context(1)));
  const Outcome cancelled = b.next();
  EXPECT_EQ(std::pair(cancelled.err, cancelled.op_context), std::pair(FI_ECANCELED, context(1)));
  const Bytes sent = noise(1, 1);
  send(sent, 2);
  EXPECT_EQ(b.done().op_context, context(2));
  must(fi_cancel(&b.ep->fid, context(2)));
  EXPECT_FALSE(b.poll());
}

TEST_P(Messages, ADirectedReceiveWaitsForItsSourceAndKindsDoNotMix) {
  const fi_addr_t self = b.meet(b.name());
  std::array<char, 3> letters{};
  must(fi_trecv(b.ep, &letters[0], 1, nullptr, self, 0, 0, nullptr));
  must(fi_recv(b.ep, &letters[1], 1, nullptr, FI_ADDR_UNSPEC, nullptr));
  must(fi_trecv(b.ep, &letters[2], 1, nullptr, 0, 0, 0, nullptr));
  Node::retry([&] { return fi_tinject(a.ep, "c", 1, 0, 0); });
  Node::retry([&] { return fi_injectdata(a.ep, "b", 1, 9, 0); });
  EXPECT_EQ(b.done().source, 0);
  EXPECT_EQ(b.done().data, 9);
  Node::retry([&] { return fi_tinject(b.ep, "a", 1, self, 0); });
  EXPECT_EQ(b.done().source, self);
  EXPECT_EQ(std::string(letters.data(), 3), "abc");
  EXPECT_FALSE(a.poll()) << "an inject has no completion";
}

TEST_P(Messages, ShareAMultiReceiveBufferUntilItIsFull) {
  const std::size_t least = 100;
  must(fi_setopt(&b.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, sizeof least));
  const std::vector<Bytes> sent{noise(50, 1), noise(200'000, 2), noise(10, 3), noise(150, 4), noise(200, 5)};
  std::vector<Bytes> buffers{Bytes(200'150), Bytes(300), Bytes(1000)};
  for (const Bytes& bytes : sent) must(fi_send(a.ep, bytes.data(), bytes.size(), nullptr, 0, nullptr));
  a.done();
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const iovec iov{buffers[i].data(), buffers[i].size()};
    const fi_msg message{&iov, nullptr, 1, FI_ADDR_UNSPEC, context(i)};
    must(fi_recvmsg(b.ep, &message, FI_MULTI_RECV));
  }
  // The first is full after three. The fifth does not fit behind the fourth, so it starts the last.
  std::map<std::size_t, void*> places;
  std::set<void*> released;
  while (places.size() < sent.size() || released.size() < 2) {
    const Outcome outcome = b.done();
    EXPECT_FALSE(released.contains(outcome.op_context));
    if ((outcome.flags & FI_RECV) != 0) places[outcome.len] = outcome.buf;
    if ((outcome.flags & FI_MULTI_RECV) != 0) released.insert(outcome.op_context);
  }
  const std::vector expected{&buffers[0][0], &buffers[0][50], &buffers[0][200'050], &buffers[1][0],
                             &buffers[2][0]};
  for (std::size_t i = 0; i < sent.size(); ++i) {
    EXPECT_EQ(places[sent[i].size()], expected[i]);
    EXPECT_TRUE(same_bytes({expected[i], sent[i].size()}, sent[i]));
  }
  must(fi_cancel(&b.ep->fid, context(2)));
  EXPECT_EQ(b.next().err, FI_ECANCELED);
}

TEST_P(Messages, EndAsLateAsTheirFlagsSay) {
  const Bytes sent = noise(8, 1);
  Bytes received(8);
  send(sent, 1, FI_DELIVERY_COMPLETE);
  a.done();
  receive({}, 1, FI_PEEK);
  EXPECT_EQ(b.next().err, 0);

  send(sent, 2, FI_MATCH_COMPLETE);
  send(sent, 3, FI_FENCE);
  await(2);
  receive({}, 3, FI_PEEK);
  EXPECT_EQ(b.next().err, FI_ENOMSG);
  EXPECT_FALSE(a.poll());
  receive(received, 2);
  b.done();
  EXPECT_EQ(a.done().op_context, context(2));
  EXPECT_EQ(a.done().op_context, context(3));
}

TEST_P(Messages, GoFromAndToVectorsAndStrides) {
  for (const std::size_t count : {10, 50'000}) {
    Bytes from = noise(count * 24 + 7, count);
    Bytes to(count * 16 + 7);
    const std::array<fi_weft_vector, 2> sources{{{{&from[7], 8}, 24, count}, {{from.data(), 7}, 0, 1}}};
    const std::array<fi_weft_vector, 2> sinks{{{{&to[7], 4}, 8, 2 * count}, {{to.data(), 7}, 0, 1}}};
    const fi_weft_msg in{sinks.data(), 2, 0, 4};
    const fi_weft_msg out{sources.data(), 2, 0, 4};
    must(b.weft->recv(b.ep, &in, FI_TAGGED));
    must(a.weft->send(a.ep, &out, FI_TAGGED));
    EXPECT_EQ(b.done().len, count * 8 + 7);
    a.done();
    Bytes expected(to.size());
    copy(expected, std::span(from).first(7));
    for (std::size_t i = 0; i < 2 * count; ++i)
      copy(std::span(expected).subspan(7 + 8 * i), std::span(from).subspan(7 + i / 2 * 24 + i % 2 * 4, 4));
    EXPECT_TRUE(same_bytes(to, expected));
  }
  std::string from = "abcdef", to = "......";
  const std::array<iovec, 3> sources{{{&from[4], 2}, {nullptr, 0}, {&from[0], 4}}};
  const std::array<iovec, 2> sinks{{{&to[1], 5}, {&to[0], 1}}};
  must(fi_recvv(b.ep, sinks.data(), nullptr, 2, 0, nullptr));
  must(fi_sendv(a.ep, sources.data(), nullptr, 3, 0, nullptr));
  b.done();
  EXPECT_EQ(to, "defabc");
}

TEST_P(Messages, ThatWereSentOutlastTheirSendersEndpoint) {
  for (std::uint64_t i = 0; i < 100; ++i) Node::retry([&] { return fi_tinject(a.ep, &i, sizeof i, 0, 1); });
  a.close_endpoint();
  for (std::uint64_t i = 0, value = 0; i <= 100; ++i) {
    must(fi_trecv(b.ep, &value, sizeof value, nullptr, 0, 1, 0, nullptr));
    ASSERT_EQ(b.next().err, i < 100 ? 0 : FI_ECONNRESET) << i;
    ASSERT_EQ(value, std::min<std::uint64_t>(i, 99));
  }
}

ON_EVERY_WAY(Messages);

class Flood : public Messages {
 protected:
  Flood() : Messages({}, {{"FI_WEFT_UNEXPECTED", "1M"}}) {}
};

TEST_P(Flood, IsKeptAtItsSenderAndALaterMessageStillPasses) {
  const std::size_t count = 2000;
  const Bytes sent = noise(8192, 1);
  for (std::size_t i = 0; i < count; ++i) send(sent, 1);
  Node::retry([&] { return fi_tinject(a.ep, "z", 1, 0, 2); });
  Bytes received(sent.size());
  receive(received, 2);
  EXPECT_EQ(b.done().len, 1);

  // A send ends once the receiver has its bytes: the limit, a peer's allowance, and one more grant of credit.
  std::size_t ended = 0;
  while (a.poll()) ++ended;
  EXPECT_LE(ended * sent.size(), 1_MiB + 2_MiB + 512_KiB);
  for (std::size_t i = 0; i < count; ++i) {
    receive(received, 1);
    ASSERT_EQ(b.done().len, sent.size());
    ASSERT_TRUE(same_bytes(received, sent));
  }
  for (; ended < count; ++ended) a.done();
  EXPECT_TRUE(Node::until([&] {
    send(sent, 3);
    for (int round = 0; round < 100; ++round) Node::advance_all();
    return a.poll().has_value();
  })) << "messages are kept again";
}

ON_EVERY_WAY(Flood);

TEST(Completions, AreSelectiveOnRequestButErrorsAlwaysCome) {
  const Node node({.queue_flags = FI_SELECTIVE_COMPLETION});
  const fi_addr_t self = node.meet(node.name());
  char letter = 0;
  const iovec iov{&letter, 1};
  const fi_msg message{&iov, nullptr, 1, self, context(1)};
  must(fi_recvmsg(node.ep, &message, 0));
  must(fi_sendmsg(node.ep, &message, 0));
  must(fi_recv(node.ep, nullptr, 0, nullptr, self, nullptr));
  must(fi_sendmsg(node.ep, &message, FI_COMPLETION));
  EXPECT_EQ(node.done().flags, FI_SEND | FI_MSG);
  EXPECT_EQ(node.next().err, FI_ETRUNC);
  EXPECT_FALSE(node.poll());
  EXPECT_EQ(fi_cntr_read(node.sent), 2);
}

TEST(Completions, NameASenderThatIsNotYetInTheVector) {
  const Node a;
  const Node b({.caps = FI_MSG | FI_SOURCE | FI_SOURCE_ERR});
  a.meet(b.name());
  b.meet(b.name());
  char letter = 0;
  for (int i = 0; i < 2; ++i) must(fi_recv(b.ep, &letter, 1, nullptr, FI_ADDR_UNSPEC, nullptr));
  Node::retry([&] { return fi_inject(a.ep, "x", 1, 0); });
  const Outcome first = b.next();
  EXPECT_EQ(std::tuple(first.err, first.len, letter), std::tuple(FI_EADDRNOTAVAIL, 1, 'x'));
  fi_addr_t sender = FI_ADDR_NOTAVAIL;
  ASSERT_EQ(fi_av_insert(b.av, first.err_data, 1, &sender, 0, nullptr), 1);
  Node::retry([&] { return fi_inject(a.ep, "y", 1, 0); });
  EXPECT_EQ(b.done().source, sender);
}

}  // namespace
}  // namespace weft::test
