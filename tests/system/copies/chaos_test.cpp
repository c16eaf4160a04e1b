// Writers and counters on a mirror, while its servers are killed, frozen, restarted and drained at random.
#include "tests/system/copies/rig.hpp"
#include "tests/system/copies/workers.hpp"

namespace weft::test {
namespace {

// One failure at a time is what two copies are for, so each waits until there are two again.
void strike(Cluster& cluster, std::mt19937_64& random, const Workers& workers) {
  const auto [pool, copy] = cluster.await_copies("shared");
  const std::string victim = random() % 3 != 0 ? pool : copy;
  Daemon& agent = cluster.agent_of(victim);
  const auto kind = random() % 12;
  SCOPED_TRACE(testing::Message() << "kind " << kind << " on " << victim << ", with the primary in " << pool);
  if (kind < 3) {
    agent.kill();
    ASSERT_TRUE(workers.carry_on());
    agent.restart();
  } else if (kind < 5) {
    agent.restart();
  } else if (kind < 7) {
    agent.freeze();
    std::this_thread::sleep_for(random() % 400 * 1ms);
    agent.thaw();
  } else if (kind < 8) {
    agent.freeze();
    EXPECT_TRUE(workers.carry_on());
    cluster.await_copies("shared", victim);
    agent.thaw();
  } else if (kind < 11) {
    const Result drained = cluster.weft({"drain", victim});
    ASSERT_EQ(drained.status, 0) << drained.out << drained.err;
    ASSERT_EQ(cluster.weft({"drain", "--cancel", victim}).status, 0);
  } else {
    // The service fails too, at some point of its work on the failure.
    agent.restart();
    std::this_thread::sleep_for(random() % 300 * 1ms);
    cluster.service().restart();
  }
  ASSERT_TRUE(workers.carry_on());
}

#ifdef SLOW
TEST(Chaos, AMirrorLosesNoWriteAndCountsExactlyThrough200Failures) {
  constexpr int failures = 200;
#else
TEST(Chaos, AMirrorLosesNoWriteAndCountsExactlyThroughAFewFailures) {
  constexpr int failures = 10;
#endif
  Cluster cluster(4);
  const Runtime one = open_client(cluster, Path::fabric), other = open_client(cluster, Path::fabric);
  const Region owned = one.acquire({.size = Workers::region_bytes, .name = "shared", .copies = 2});
  const Region attached = other.attach("shared");
  Workers workers;
  workers.add(one, owned);
  workers.add(one, owned);
  workers.add(other, attached);

  std::mt19937_64 random(failures);
  for (int failure = 0; failure < failures && !HasFailure(); ++failure) {
    SCOPED_TRACE(failure);
    strike(cluster, random, workers);
  }
  workers.stop();
  workers.expect_in(one, owned);
  cluster.agent_of(cluster.await_copies("shared").pool).kill();
  workers.expect_in(other, attached);
}

}  // namespace
}  // namespace weft::test
