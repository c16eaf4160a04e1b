// Collectives and multicast.
#include <deque>

#include "tests/adapters/libfabric/node.hpp"

namespace weft::test {
namespace {

class Groups : public testing::TestWithParam<Way> {
 protected:
  static constexpr std::size_t size = 5;

  // Each has its own order of addresses: itself is 0.
  Groups() {
    for (std::size_t i = 0; i < size; ++i)
      nodes.emplace_back(NodeOptions{.caps = FI_MSG | FI_COLLECTIVE | FI_MULTICAST, .with_events = true});
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t j = 0; j < size; ++j) nodes[i].meet(nodes[(i + j) % size].name());
    }
  }
  ~Groups() override {
    for (fid_mc* group : groups) EXPECT_EQ(group != nullptr ? fi_close(&group->fid) : 0, 0);
  }

  static fi_addr_t address_at(std::size_t node, std::size_t other) { return (other + size - node) % size; }

  fid_mc* start_join(const Node& node, std::uint64_t flags, fi_av_set_attr members = {.flags = FI_UNIVERSE}) {
    fid_av_set* set = nullptr;
    must(fi_av_set(node.av, &members, &set, nullptr));
    fid_mc* group = nullptr;
    const int result = fi_join_collective(node.ep, FI_ADDR_NOTAVAIL, set, flags, &group, context(3));
    must(fi_close(&set->fid));
    must(result);
    return groups.emplace_back(group);
  }

  void join_all() {
    for (const Node& node : nodes) start_join(node, 0);
    for (std::size_t i = 0; i < size; ++i) {
      fi_eq_entry entry{};
      ASSERT_EQ(nodes[i].next_event(bytes_of(entry)), FI_JOIN_COMPLETE);
      EXPECT_EQ(std::pair(entry.fid, entry.context), std::pair(&groups[i]->fid, context(3)));
    }
  }

  fi_addr_t group_at(std::size_t node) const { return fi_mc_addr(groups[node]); }

  ScopedEnvironment settings{GetParam().environment};
  std::deque<Node> nodes;
  std::vector<fid_mc*> groups;
};

TEST_P(Groups, ABarrierHoldsAllUntilTheLastAndReductionsAreExact) {
  join_all();
  for (std::size_t i = 1; i < size; ++i) must(fi_barrier(nodes[i].ep, group_at(i), nullptr));
  for (int round = 0; round < 2000; ++round) Node::advance_all();
  for (const Node& node : nodes) EXPECT_FALSE(node.poll());
  EXPECT_EQ(fi_close(&groups[1]->fid), -FI_EBUSY);
  must(fi_barrier(nodes[0].ep, group_at(0), nullptr));
  for (const Node& node : nodes) EXPECT_EQ(node.done().flags, FI_COLLECTIVE);

  for (const std::size_t count : {3, 50'000}) {
    for (std::size_t root = 0; root < size; root += 2) {
      using Array = std::vector<std::int64_t>;
      std::vector<Array> inputs, told, most(size, Array(count)), sums(size, Array(count));
      for (std::size_t i = 0; i < size; ++i) {
        Array& input = inputs.emplace_back(count);
        for (std::size_t k = 0; k < count; ++k) input[k] = static_cast<std::int64_t>(k * (i + 1));
        told.push_back(input);
      }
      for (std::size_t i = 0; i < size; ++i) {
        fid_ep* const ep = nodes[i].ep;
        must(fi_broadcast(ep, told[i].data(), count, nullptr, group_at(i), address_at(i, root), FI_INT64, 0,
                          nullptr));
        must(fi_reduce(ep, inputs[i].data(), count, nullptr, i == root ? most[i].data() : nullptr, nullptr,
                       group_at(i), address_at(i, root), FI_INT64, FI_MAX, 0, nullptr));
        must(fi_allreduce(ep, inputs[i].data(), count, nullptr, sums[i].data(), nullptr, group_at(i),
                          FI_INT64, FI_SUM, 0, nullptr));
      }
      Array sum = inputs[0];
      for (std::int64_t& element : sum) element *= size * (size + 1) / 2;
      for (std::size_t i = 0; i < size; ++i) {
        for (int call = 0; call < 3; ++call) nodes[i].done();
        EXPECT_TRUE(told[i] == inputs[root] && sums[i] == sum) << count << ' ' << root << ' ' << i;
      }
      EXPECT_TRUE(most[root] == inputs.back());
    }
  }
}

TEST_P(Groups, AMemberThatIsGoneFailsABarrierForAll) {
  join_all();
  must(fi_close(&std::exchange(groups[2], nullptr)->fid));
  nodes[2].close_endpoint();
  for (const std::size_t i : {0, 1, 3, 4}) must(fi_barrier(nodes[i].ep, group_at(i), nullptr));
  for (const std::size_t i : {0, 1, 3, 4}) EXPECT_EQ(nodes[i].next().err, FI_ECONNRESET) << i;
}

TEST_P(Groups, AMulticastReachesEachOtherMemberOnce) {
  const fid_mc* const group =
      start_join(nodes[0], FI_MULTICAST, {.start_addr = 0, .end_addr = 4, .stride = 2});
  fi_eq_entry entry{};
  ASSERT_EQ(nodes[0].next_event(bytes_of(entry)), FI_JOIN_COMPLETE);
  Bytes sent = noise(100'000, 1);
  std::vector<Bytes> received(size, Bytes(sent.size()));
  for (std::size_t i = 0; i < size; ++i)
    must(fi_recv(nodes[i].ep, received[i].data(), sent.size(), nullptr, FI_ADDR_UNSPEC, nullptr));
  const iovec iov{sent.data(), sent.size()};
  const fi_msg message{&iov, nullptr, 1, group->fi_addr};
  must(fi_sendmsg(nodes[0].ep, &message, FI_MULTICAST));
  EXPECT_EQ(nodes[0].done().flags, FI_SEND | FI_MSG);
  for (std::size_t i = 0; i < size; ++i) {
    const bool is_other_member = i == 2 || i == 4;
    EXPECT_EQ(nodes[i].poll().has_value(), is_other_member) << i;
    EXPECT_EQ(received[i] == sent, is_other_member) << i;
  }
  EXPECT_EQ(fi_barrier(nodes[0].ep, group->fi_addr, nullptr), -FI_EINVAL);
  EXPECT_THROW(start_join(nodes[0], 0, {.start_addr = 1, .end_addr = 2, .stride = 1}), std::runtime_error);
}

TEST_P(Groups, ASetTakesTheValidAddressesOfItsRange) {
  fi_addr_t vacated = 1;
  must(fi_av_remove(nodes[0].av, &vacated, 1, 0));
  fi_av_set_attr range{.start_addr = 0, .end_addr = size + 2, .stride = 1};
  fid_av_set* set = nullptr;
  must(fi_av_set(nodes[0].av, &range, &set, nullptr));
  for (fi_addr_t address = 0; address <= range.end_addr; ++address)
    EXPECT_EQ(fi_av_set_remove(set, address) == 0, address != vacated && address < size) << address;
  must(fi_close(&set->fid));
}

ON_EVERY_WAY(Groups);

TEST(Collectives, OnlyTheFourAreClaimed) {
  const Node node;
  const auto verdict = [&](fi_collective_op kind, fi_datatype type, fi_op op) {
    fi_collective_attr attributes{.op = op, .datatype = type};
    return fi_query_collective(node.domain, kind, &attributes, 0);
  };
  EXPECT_EQ(verdict(FI_BARRIER, FI_VOID, FI_NOOP), 0);
  EXPECT_EQ(verdict(FI_BROADCAST, FI_UINT8, FI_NOOP), 0);
  EXPECT_EQ(verdict(FI_ALLREDUCE, FI_DOUBLE, FI_SUM), 0);
  EXPECT_EQ(verdict(FI_REDUCE, FI_DOUBLE, FI_BXOR), -FI_EOPNOTSUPP);
  EXPECT_EQ(verdict(FI_ALLTOALL, FI_UINT8, FI_NOOP), -FI_EOPNOTSUPP);
}

}  // namespace
}  // namespace weft::test
