// Writes, reads, atomics and chains: on a peer's memory, and on a leased region.
#include "tests/adapters/libfabric/node.hpp"
#include "tests/support/fabric.hpp"

namespace weft::test {
namespace {

constexpr std::uint64_t key = 0xfeed'0000'0000'0001;

void check_every_size(const Node& node, std::span<std::byte> memory) {
  for (const std::size_t size : telling_sizes) {
    SCOPED_TRACE(size);
    const Bytes sent = noise(size, size);
    Bytes expected(memory.begin(), memory.end());
    copy(std::span(expected).subspan(3), sent);
    must(fi_write(node.ep, sent.data(), size, nullptr, 0, 3, key, nullptr));
    EXPECT_EQ(node.done().flags, FI_RMA | FI_WRITE);
    EXPECT_TRUE(same_bytes(memory, expected));
    Bytes received(size);
    must(fi_read(node.ep, received.data(), size, nullptr, 0, 3, key, nullptr));
    EXPECT_EQ(node.done().flags, FI_RMA | FI_READ);
    EXPECT_TRUE(same_bytes(received, sent));
  }
}

void check_strides(const Node& node, std::span<std::byte> memory) {
  for (const std::size_t count : {16, 40'000}) {
    Bytes sent = noise(count * 16, count);
    Bytes expected(memory.begin(), memory.end());
    Bytes packed;
    for (std::size_t i = 0; i < count; ++i) {
      copy(std::span(expected).subspan(5 + i * 64), std::span(sent).subspan(i * 16, 8));
      packed.insert(packed.end(), &sent[i * 16], &sent[i * 16 + 8]);
    }
    const fi_weft_rma_vector column{5, 8, 64, count, key};
    const fi_weft_vector source{{sent.data(), 8}, 16, count};
    const fi_weft_msg out{&source, 1, 0};
    must(node.weft->write(node.ep, &out, &column, 0));
    node.done();
    EXPECT_TRUE(same_bytes(memory, expected));

    Bytes received(packed.size());
    const std::array<fi_weft_vector, 2> sinks{
        {{{received.data(), 4}, 0, 1}, {{&received[4], received.size() - 4}, 0, 1}}};
    fi_weft_msg in{sinks.data(), 2, 0};
    must(node.weft->read(node.ep, &in, &column, 0));
    node.done();
    EXPECT_TRUE(same_bytes(received, packed));
    in.vector_count = 1;
    EXPECT_EQ(node.weft->read(node.ep, &in, &column, 0), -FI_EINVAL);
  }
}

void check_chains(const Node& node, std::span<std::byte> memory) {
  for (const std::size_t size : {8, 1 << 20}) {
    for (const bool fails : {false, true}) {
      SCOPED_TRACE(testing::Message() << size << ' ' << fails);
      std::ranges::fill(memory, std::byte{0});
      const Bytes sent = noise(size, 1);
      Bytes received(size);
      const std::uint64_t one = 1;
      must(node.weft->chain_start(node.ep));
      EXPECT_EQ(node.weft->chain_start(node.ep), -FI_EOPBADSTATE);
      must(fi_write(node.ep, sent.data(), size, nullptr, 0, 64, key, nullptr));
      must(fi_read(node.ep, received.data(), size, nullptr, 0, fails ? memory.size() : 64, key, nullptr));
      must(fi_atomic(node.ep, &one, 1, nullptr, 0, 0, key, FI_UINT64, FI_SUM, nullptr));
      must(fi_inject_write(node.ep, &one, sizeof one, 0, 8, key));
      Node::advance_all();
      EXPECT_TRUE(all_zero(memory)) << "nothing starts before the end";
      must(node.weft->chain_end(node.ep, context(7)));

      const Outcome outcome = node.next();
      EXPECT_EQ(std::tuple(outcome.op_context, outcome.err, outcome.data),
                std::tuple(context(7), fails ? FI_EACCES : 0, fails ? 1 : 0));
      EXPECT_TRUE(same_bytes(memory.subspan(64, size), sent));
      EXPECT_TRUE(fails || received == sent);
      EXPECT_EQ(peek(memory, 0) + peek(memory, 8), fails ? 0 : 2);
      EXPECT_FALSE(node.poll());
    }
  }
}

class PeerMemory : public Pair {
 protected:
  PeerMemory() { b.expose(memory, key); }

  template <class T>
  T fetch(fi_datatype type, fi_op op, T start, T operand, T comparand) {
    poke<T>(memory, 16, start);
    T previous{};
    must(op >= FI_CSWAP ? fi_compare_atomic(a.ep, &operand, 1, nullptr, &comparand, nullptr, &previous,
                                            nullptr, 0, 16, key, type, op, nullptr)
                        : fi_fetch_atomic(a.ep, &operand, 1, nullptr, &previous, nullptr, 0, 16, key, type,
                                          op, nullptr));
    EXPECT_EQ(a.done().flags, FI_ATOMIC | FI_READ);
    EXPECT_EQ(previous, start);
    return peek<T>(memory, 16);
  }

  template <class T>
  void check_atomics(fi_datatype type) {
    // Of 6, with the operand 3 and the comparand 5.
    const std::pair<fi_op, int> results[] = {
        {FI_MIN, 3},      {FI_MAX, 6},      {FI_SUM, 9},         {FI_PROD, 18},       {FI_LOR, 1},
        {FI_LAND, 1},     {FI_BOR, 7},      {FI_BAND, 2},        {FI_LXOR, 0},        {FI_BXOR, 5},
        {FI_CSWAP, 6},    {FI_CSWAP_NE, 3}, {FI_CSWAP_LE, 3},    {FI_CSWAP_LT, 3},    {FI_CSWAP_GE, 6},
        {FI_CSWAP_GT, 6}, {FI_MSWAP, 3},    {FI_ATOMIC_READ, 6}, {FI_ATOMIC_WRITE, 3}};
    for (const auto& [op, result] : results) {
      const bool bitwise = op == FI_BOR || op == FI_BAND || op == FI_BXOR || op == FI_MSWAP;
      std::size_t count = 0;
      const int verdict =
          (op >= FI_CSWAP ? fi_compare_atomicvalid : fi_fetch_atomicvalid)(a.ep, type, op, &count);
      ASSERT_EQ(verdict, bitwise && std::floating_point<T> ? -FI_EOPNOTSUPP : 0);
      if (verdict != 0) continue;
      EXPECT_EQ(count * sizeof(T), 4096);
      EXPECT_EQ(fetch<T>(type, op, 6, 3, 5), static_cast<T>(result)) << type << ' ' << op;
    }
    EXPECT_EQ(fetch<T>(type, FI_CSWAP, 6, 3, 6), 3);
    EXPECT_EQ(fetch<T>(type, FI_MIN, 6, static_cast<T>(-1), 0), std::is_signed_v<T> ? static_cast<T>(-1) : 6);
  }

  Bytes memory = Bytes(3_MiB);
};

TEST_P(PeerMemory, IsWrittenAndReadAtEverySize) {
  check_every_size(a, memory);
  EXPECT_EQ(fi_cntr_read(a.sent), 2 * std::size(telling_sizes));
  EXPECT_TRUE(Node::until([&] { return fi_cntr_read(b.served) == 2 * std::size(telling_sizes); }));
  EXPECT_FALSE(b.poll());
}

TEST_P(PeerMemory, IsStridedOnEitherSide) { check_strides(a, memory); }

TEST_P(PeerMemory, TakesAChainInOrderAndAFailedStepCancelsTheRest) { check_chains(a, memory); }

TEST_P(PeerMemory, IsWrittenBeforeItsOwnerHearsOfIt) {
  for (const std::size_t size : {8, 2 << 20}) {
    const Bytes sent = noise(size, size);
    must(fi_writedata(a.ep, sent.data(), size, nullptr, 42, 0, 0, key, nullptr));
    const Outcome news = b.done();
    EXPECT_EQ(std::tuple(news.flags, news.data),
              std::tuple(FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, 42));
    EXPECT_TRUE(same_bytes(std::span(memory).first(size), sent));
    a.done();

    const Bytes next = noise(size, 1);
    const fi_msg notice{.addr = 0};
    must(fi_recv(b.ep, nullptr, 0, nullptr, 0, nullptr));
    must(fi_write(a.ep, next.data(), size, nullptr, 0, 0, key, nullptr));
    must(fi_sendmsg(a.ep, &notice, FI_FENCE));
    b.done();
    EXPECT_TRUE(same_bytes(std::span(memory).first(size), next));
    for (int i = 0; i < 2; ++i) a.done();
  }
}

TEST_P(PeerMemory, RefusesAWrongKeyRangeOrRightAndChangesNothing) {
  b.expose(memory, 1, FI_REMOTE_READ);
  b.expose(memory, 2, FI_REMOTE_WRITE);
  for (const std::size_t size : {8, 1 << 20}) {
    Bytes bytes = noise(size, 1);
    const auto refusal = [&](bool writes, std::uint64_t offset, std::uint64_t used_key) {
      must(writes ? fi_write(a.ep, bytes.data(), size, nullptr, 0, offset, used_key, nullptr)
                  : fi_read(a.ep, bytes.data(), size, nullptr, 0, offset, used_key, nullptr));
      const Outcome outcome = a.next();
      return std::to_string(outcome.err) + ' ' +
             fi_cq_strerror(a.cq, outcome.prov_errno, nullptr, nullptr, 0);
    };
    EXPECT_EQ(refusal(true, 0, 3), "129 the peer has registered no memory under that key");
    EXPECT_EQ(refusal(true, memory.size() - size + 1, key), "13 the range ends outside the region");
    EXPECT_EQ(refusal(false, UINT64_MAX, key), "13 the range ends outside the region");
    EXPECT_EQ(refusal(true, 0, 1), "13 the region is held read-only");
    EXPECT_EQ(refusal(false, 0, 2), "13 the credentials were refused");
    EXPECT_TRUE(bytes == noise(size, 1));
  }
  EXPECT_TRUE(all_zero(memory));
  EXPECT_EQ(fi_cntr_wait(a.sent, 1, -1), -FI_EAVAIL);
  EXPECT_EQ(fi_cntr_readerr(a.sent), 10);
}

TEST_P(PeerMemory, TakesEveryAtomicThatIsClaimed) {
  check_atomics<std::int8_t>(FI_INT8);
  check_atomics<std::uint8_t>(FI_UINT8);
  check_atomics<std::int16_t>(FI_INT16);
  check_atomics<std::uint16_t>(FI_UINT16);
  check_atomics<std::int32_t>(FI_INT32);
  check_atomics<std::uint32_t>(FI_UINT32);
  check_atomics<std::int64_t>(FI_INT64);
  check_atomics<std::uint64_t>(FI_UINT64);
  check_atomics<float>(FI_FLOAT);
  check_atomics<double>(FI_DOUBLE);
  std::size_t count = 0;
  EXPECT_EQ(fi_atomicvalid(a.ep, FI_LONG_DOUBLE, FI_SUM, &count), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_atomicvalid(a.ep, FI_INT32, FI_CSWAP, &count), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_atomic(a.ep, memory.data(), 1025, nullptr, 0, 0, key, FI_INT32, FI_SUM, nullptr),
            -FI_EMSGSIZE);
}

TEST_P(PeerMemory, AtomicsKeepAllFourOrders) {
  const std::size_t rounds = 100;
  std::vector<std::vector<std::int32_t>> seen(2 * rounds, std::vector<std::int32_t>(1024));
  for (std::size_t round = 0; round < rounds; ++round) {
    for (const std::size_t value : {SIZE_MAX, round}) {
      const std::vector<std::int32_t> values(1024, static_cast<std::int32_t>(value));
      must(fi_inject_atomic(a.ep, values.data(), 1024, 0, 0, key, FI_INT32, FI_ATOMIC_WRITE));
    }
    for (const std::size_t read : {2 * round, 2 * round + 1})
      must(fi_fetch_atomic(a.ep, nullptr, 1024, nullptr, seen[read].data(), nullptr, 0, 0, key, FI_INT32,
                           FI_ATOMIC_READ, nullptr));
  }
  for (std::size_t read = 0; read < seen.size(); ++read) a.done();
  for (std::size_t read = 0; read < seen.size(); ++read)
    ASSERT_EQ(seen[read], std::vector<std::int32_t>(1024, static_cast<std::int32_t>(read / 2)));
}

ON_EVERY_WAY(PeerMemory);

class RegionTarget : public testing::TestWithParam<const char*> {
 protected:
  RegionTarget() {
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    must(node.weft->av_insert_region(node.av, region.ticket().c_str(), &address));
    EXPECT_EQ(address, 0);
  }

  Runtime open() {
    fabric.add_agent();
    return Runtime::open({.service = fabric.url(), .ca_file = fabric.ca_file(), .token = fabric.token()});
  }

  ScopedEnvironment settings{{{"WEFT_TRANSPORT", GetParam()}}};
  Fabric fabric;
  Runtime runtime = open();
  Region region = runtime.acquire({.size = 3_MiB, .mappable = true, .name = "table"});
  Node node{{.wait = FI_WAIT_FD, .with_events = true}};
};

TEST_P(RegionTarget, TakesWritesReadsStridesAndChains) {
  check_every_size(node, memory_of(region));
  check_strides(node, memory_of(region));
  check_chains(node, memory_of(region));
}

TEST_P(RegionTarget, TakesTheAtomicsThatARegionHas) {
  poke<double>(memory_of(region), 8, 1.5);
  const double more = 2;
  double previous = 0;
  must(fi_fetch_atomic(node.ep, &more, 1, nullptr, &previous, nullptr, 0, 8, 0, FI_DOUBLE, FI_SUM, nullptr));
  const std::int32_t zero = 0, five = 5;
  std::int32_t seen = -1;
  must(fi_compare_atomic(node.ep, &five, 1, nullptr, &zero, nullptr, &seen, nullptr, 0, 0, 0, FI_INT32,
                         FI_CSWAP, nullptr));
  ASSERT_EQ(fi_cntr_wait(node.sent, 2, 60'000), 0);
  EXPECT_EQ(std::tuple(previous, peek<double>(memory_of(region), 8)), std::tuple(1.5, 3.5));
  EXPECT_EQ(std::tuple(seen, peek<std::int32_t>(memory_of(region), 0)), std::tuple(0, 5));
  EXPECT_EQ(fi_atomic(node.ep, &more, 1, nullptr, 0, 0, 0, FI_DOUBLE, FI_PROD, nullptr), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_send(node.ep, "x", 1, nullptr, 0, nullptr), -FI_EOPNOTSUPP);
  fi_addr_t address = 0;
  EXPECT_LT(node.weft->av_insert_region(node.av, "no ticket", &address), 0);
}

TEST_P(RegionTarget, TheEndOfItsLeaseIsAnEventAndAnError) {
  runtime.release("table");
  fi_weft_event event{};
  std::uint32_t kind = 0;
  ASSERT_EQ(fi_eq_sread(node.eq, &kind, &event, sizeof event, 60'000, 0), sizeof event);
  EXPECT_EQ(std::tuple(kind, event.kind, event.addr), std::tuple(FI_WEFT_EVENT, FI_WEFT_LEASE_LOST, 0));
  must(fi_write(node.ep, "x", 1, nullptr, 0, 0, 0, nullptr));
  EXPECT_EQ(node.next().err, FI_EKEYREJECTED);
}

INSTANTIATE_TEST_SUITE_P(, RegionTarget, testing::Values("mapped", "fabric"),
                         [](const auto& way) { return way.param; });

}  // namespace
}  // namespace weft::test
