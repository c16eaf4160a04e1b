// The matcher against two plain lists, and the collectives' plans against what they must achieve.
#include "transports/courier/matcher.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "transports/collective/plan.hpp"
#include "transports/courier/peer.hpp"

namespace weft::courier {
namespace {

bool suits(const Wish& wish, std::uint64_t tag, const Peer* source) {
  return ((wish.tag ^ tag) & ~wish.ignore) == 0 && (wish.source == nullptr || wish.source == source);
}

// With 8 masks there are more patterns than are hashed.
TEST(Matcher, AgreesWithASearchInOrder) {
  for (const std::uint64_t masks : {1, 3, 8}) {
    std::mt19937_64 random(masks);
    std::array<Peer, 3> peers;
    std::list<Operation> receives;
    std::list<Arrival*> arrivals;
    Matcher matcher;
    for (int step = 0; step < 6000; ++step) {
      const std::uint64_t tag = random() % 64 << 40;
      Peer& peer = peers[random() % peers.size()];
      if (random() % 10 < (step / 1000 % 2 == 0 ? 8U : 2U)) {
        const auto expected = std::ranges::find_if(
            receives, [&](const Operation& each) { return suits(Wish::of(each), tag, &peer); });
        ASSERT_EQ(matcher.find_receive(tag, peer), expected == receives.end() ? nullptr : &*expected);
        if (expected != receives.end()) {
          matcher.withdraw(*expected);
          receives.erase(expected);
          continue;
        }
        const std::byte nothing{};
        Arrival::Owned arrival = Arrival::make(peer, {.kind = Kind::message, .tag = tag}, &nothing);
        arrivals.push_back(arrival.get());
        matcher.keep(std::move(arrival));
        continue;
      }
      const Wish wish{tag, random() % masks << 40, random() % 2 == 0 ? &peer : nullptr};
      const auto expected = std::ranges::find_if(
          arrivals, [&](const Arrival* each) { return suits(wish, each->record.tag, &each->peer); });
      ASSERT_EQ(matcher.find_arrival(wish), expected == arrivals.end() ? nullptr : *expected);
      if (expected != arrivals.end()) {
        matcher.take(**expected);
        arrivals.erase(expected);
        continue;
      }
      Operation& receive = receives.emplace_back();
      receive.tag = wish.tag;
      receive.ignore = wish.ignore;
      receive.peer = const_cast<Peer*>(wish.source);
      matcher.post(receive);
    }
  }
}

TEST(FrameReader, PutsFramesInOrderAndRefusesOnesThatAreCutShort) {
  FrameReader reader;
  std::vector<std::uint64_t> tags;
  const auto read = [&](std::uint64_t sequence, std::uint32_t claimed_bytes = 0) {
    const Record record{.size_bytes = claimed_bytes, .tag = sequence};
    return reader.read(sequence, std::as_bytes(std::span(&record, 1)),
                       [&](const Record& taken, const std::byte*) {
                         tags.push_back(taken.tag);
                         return true;
                       });
  };
  for (const std::uint64_t sequence : {2, 1, 0, 3}) EXPECT_TRUE(read(sequence));
  EXPECT_FALSE(read(1)) << "a repeat";
  EXPECT_FALSE(read(4, 1));
  EXPECT_EQ(tags, (std::vector<std::uint64_t>{0, 1, 2, 3}));
}

// Each array is the set of members whose input is in it. A send waits for its receive, as a large one does.
TEST(CollectivePlan, ReachesEveryMemberAndCrossesToEachHostOnce) {
  using enum collective::Kind;
  using enum collective::Step::Action;
  std::minstd_rand random(1);
  for (std::size_t size = 1; size <= 33; ++size) {
    for (const collective::Kind kind : {broadcast, reduce, allreduce}) {
      std::vector<std::uint64_t> hosts(size);
      for (std::uint64_t& host : hosts) host = random() % 5;
      const std::size_t root = random() % size;
      std::vector<std::vector<collective::Step>> steps;
      std::vector<std::multiset<std::size_t>> arrays;
      std::multiset<std::size_t> everyone;
      for (std::size_t member = 0; member < size; ++member) {
        steps.push_back(collective::plan(kind, hosts, member, root));
        arrays.push_back({member});
        everyone.insert(member);
      }
      std::size_t crossings = 0;
      for (bool moved = true; std::exchange(moved, false);) {
        for (std::size_t from = 0; from < size; ++from) {
          if (steps[from].empty() || steps[from][0].action != send) continue;
          const std::size_t to = steps[from][0].member;
          if (steps[to].empty() || steps[to][0].action == send || steps[to][0].member != from) continue;
          if (steps[to][0].action == receive) arrays[to].clear();
          arrays[to].insert(arrays[from].begin(), arrays[from].end());
          for (const std::size_t member : {from, to}) steps[member].erase(steps[member].begin());
          crossings += hosts[from] != hosts[to];
          moved = true;
        }
      }
      for (std::size_t member = 0; member < size; ++member) {
        ASSERT_TRUE(steps[member].empty());
        if (kind == reduce && member != root) continue;
        ASSERT_EQ(arrays[member], kind == broadcast ? std::multiset{root} : everyone);
      }
      EXPECT_EQ(crossings, (std::set(hosts.begin(), hosts.end()).size() - 1) * (kind == allreduce ? 2 : 1));
    }
  }
}

}  // namespace
}  // namespace weft::courier
