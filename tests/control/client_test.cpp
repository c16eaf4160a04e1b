// What both clients promise.
#include <random>

#include "base/topology.hpp"
#include "tests/control/rig.hpp"

namespace weft::control {
namespace {

using base::Rights;
using test::eventually;

class EitherClient : public testing::TestWithParam<std::string> {
 protected:
  Client& open(const std::vector<base::PoolConfig>& pools = {{"near", 64_MiB}}) {
    if (GetParam() == "embedded") {
      config.pools = pools;
      client_ = open_embedded(config, own_source_, news.listener());
    } else {
      service_.emplace(config);
      agent_.emplace(service_->client_config(), pools);
      client_ = connect_to_service(service_->client_config(), news.listener());
    }
    return *client_;
  }

  FakeSource& source() { return agent_ ? agent_->source() : own_source_; }

  base::Config config = LocalService::patient_config();
  News news;

 private:
  FakeSource own_source_;
  std::optional<LocalService> service_;
  std::optional<LocalAgent> agent_;
  std::unique_ptr<Client> client_;
};

INSTANTIATE_TEST_SUITE_P(, EitherClient, testing::Values("embedded", "service"),
                         [](const auto& kind) { return kind.param; });

TEST_P(EitherClient, LeaseIsChargedListedAndReturned) {
  Client& client = open();
  const Lease lease = client.acquire({.size_bytes = 5000, .mappable = true, .name = "table"});
  EXPECT_EQ(lease.pool, "near");
  EXPECT_EQ(lease.descriptor.size_bytes, 5000U);
  EXPECT_EQ(client.describe(lease.id), lease.descriptor);
  EXPECT_TRUE(source().honours(lease));
  EXPECT_EQ(client.pools().at(0).free_bytes, 64_MiB - 8_KiB);
  EXPECT_TRUE(client.pools().at(0).local);
  const LeaseInfo info = client.leases().at(0);
  EXPECT_EQ(std::tie(info.name, info.pool, info.size_bytes, info.holders),
            std::tuple("table", "near", 5000U, 1U));

  client.release(lease.id);
  EXPECT_EQ(source().chunks(), 0U);
  EXPECT_TRUE(all_free(client));
  EXPECT_TRUE(refuses([&] { client.describe(lease.id); }, Errc::lease_ended));
}

TEST_P(EitherClient, MemoryGoesWithItsLastLease) {
  Client& client = open();
  const Lease writer = client.acquire({.size_bytes = 1_MiB, .name = "shared"});
  const Lease reader = client.attach("shared", Rights::read);
  EXPECT_EQ(reader.descriptor.rights, Rights::read);
  client.release(writer.id);
  EXPECT_FALSE(source().honours(writer));
  EXPECT_TRUE(source().honours(reader));
  client.release(reader.id);
  EXPECT_TRUE(all_free(client));
  EXPECT_TRUE(refuses([&] { client.attach("shared", Rights::read); }, Errc::not_found, {"shared"}));
}

TEST_P(EitherClient, ReleasingANameEndsEveryLeaseOnIt) {
  Client& client = open();
  const Lease first = client.acquire({.size_bytes = 1_MiB, .name = "shared"});
  const Lease second = client.attach("shared", Rights::read_write);
  EXPECT_TRUE(refuses([&] { client.acquire({.size_bytes = 1, .name = "shared"}); }, Errc::name_taken));
  client.release_name("shared");
  EXPECT_EQ(source().grants(), 0U);
  EXPECT_TRUE(
      eventually([&] { return news.has(first, LeaseNews::lost) && news.has(second, LeaseNews::lost); }));
  EXPECT_TRUE(refuses([&] { client.release_name("shared"); }, Errc::not_found));

  const Lease successor = client.acquire({.size_bytes = 1_MiB, .name = "shared"});
  client.release(first.id);
  EXPECT_TRUE(source().honours(successor));
}

TEST_P(EitherClient, OnlyAServiceKeepsMemoryWithoutHolders) {
  Client& client = open();
  const LeaseRequest request{.size_bytes = 1_MiB, .name = "kept", .keep = true};
  if (GetParam() == "embedded") {
    EXPECT_TRUE(refuses([&] { client.acquire(request); }, Errc::unsupported, {"WEFT_SERVICE"}));
    return;
  }
  EXPECT_TRUE(
      refuses([&] { client.acquire({.size_bytes = 1, .keep = true}); }, Errc::invalid_argument, {"name"}));
  client.release(client.acquire(request).id);
  EXPECT_EQ(source().grants(), 0U);
  EXPECT_FALSE(client.leases().at(0).expires_in);
  EXPECT_TRUE(source().honours(client.attach("kept", Rights::read)));
}

TEST_P(EitherClient, FullPoolQuotaAndNamesAreThreeErrorsAndFreeingMakesRoom) {
  config.daemon.quota_bytes = 100_MiB;
  config.daemon.max_names = 1;
  Client& client = open();
  const Lease lease = client.acquire({.size_bytes = 48_MiB, .name = "one"});
  EXPECT_TRUE(refuses([&] { client.acquire({.size_bytes = 32_MiB}); }, Errc::pool_full,
                      {"32 MiB", "near has 16 MiB free"}));
  EXPECT_TRUE(refuses([&] { client.acquire({.size_bytes = 60_MiB}); }, Errc::quota_reached,
                      {"60 MiB", "48 MiB", "100 MiB"}));
  EXPECT_TRUE(
      refuses([&] { client.acquire({.size_bytes = 1, .name = "two"}); }, Errc::names_full, {"1 of 1"}));
  client.release(lease.id);
  EXPECT_NO_THROW(client.acquire({.size_bytes = 60_MiB, .name = "two"}));
}

TEST_P(EitherClient, EndedMemoryStaysChargedWhileItIsMapped) {
  Client& client = open();
  source().map_all();
  client.release(client.acquire({.size_bytes = 64_MiB}).id);
  EXPECT_EQ(client.pools().at(0).set_aside_bytes, 64_MiB);
  EXPECT_TRUE(client.leases().empty());
  EXPECT_TRUE(
      refuses([&] { client.acquire({.size_bytes = 1}); }, Errc::pool_full, {"64 MiB of ended leases"}));
  source().unmap_all();
  EXPECT_TRUE(eventually([&] { return all_free(client); }));
}

TEST_P(EitherClient, AcquireStraightAfterReleaseGetsTheSameRoom) {
  Client& client = open();
  for (int round = 0; round < 10; ++round) {
    source().map_all();
    client.release(client.acquire({.size_bytes = 64_MiB}).id);
    source().unmap_all();
  }
  EXPECT_TRUE(eventually([&] { return all_free(client); }));
}

TEST_P(EitherClient, PoolThatRunsShortIsPassedOverOrSaysSo) {
  Client& client = open({{"claims-much", 1_GiB}, {"honest", 8_MiB}});
  source().run_short_in("claims-much");
  const Lease lease = client.acquire({.size_bytes = 8_MiB, .name = "first"});
  EXPECT_EQ(lease.pool, "honest");
  EXPECT_TRUE(
      refuses([&] { client.acquire({.size_bytes = 8_MiB}); }, Errc::out_of_memory, {"behind claims-much"}));
  client.release(lease.id);
  EXPECT_TRUE(all_free(client));
}

TEST_P(EitherClient, NodeThatIsAskedForReachesTheSource) {
  Client& client = open();
  const unsigned node = base::Topology::host().rank(Tier::any).front().index;
  client.acquire({.size_bytes = 1, .node = node});
  EXPECT_EQ(source().last_node(), node);
  EXPECT_TRUE(
      refuses([&] { client.acquire({.size_bytes = 1, .node = 9999}); }, Errc::not_found, {"node 9999"}));
}

TEST_P(EitherClient, NamesAreAnyPrintableTextWithinTheLimit) {
  Client& client = open();
  for (const std::string& name : std::vector<std::string>{
           "größe 表", "a/../b?c#d%00", "'; DROP TABLE records; --", "\"}\\", std::string(255, 'x')}) {
    client.acquire({.size_bytes = 1, .name = name});
    EXPECT_EQ(client.leases().at(0).name, name);
    client.release_name(name);
  }
  for (const std::string& name :
       std::vector<std::string>{" lead", "trail ", "two\nlines", std::string("nul\0", 4), "\xff", "\xc0\x80",
                                "\xed\xa0\x80", std::string(256, 'x')}) {
    EXPECT_TRUE(
        refuses([&] { client.acquire({.size_bytes = 1, .name = name}); }, Errc::invalid_argument, {"255"}));
  }
}

TEST_P(EitherClient, ImpossibleRequestsAreRefused) {
  Client& client = open();
  EXPECT_TRUE(refuses([&] { client.acquire({}); }, Errc::invalid_argument, {"zero"}));
  EXPECT_TRUE(refuses([&] { client.acquire({.size_bytes = UINT64_MAX}); }, Errc::pool_full));
  EXPECT_TRUE(refuses([&] { client.acquire({.size_bytes = 1, .pool = "far"}); }, Errc::not_found, {"far"}));
  EXPECT_TRUE(all_free(client));
}

TEST_P(EitherClient, SlowAcquireHoldsUpNoOther) {
  Client& client = open();
  source().stall_at(FakeSource::Step::create);
  auto slow = std::async(std::launch::async, [&] { return client.acquire({.size_bytes = 32_MiB}); });
  EXPECT_TRUE(eventually([&] { return source().stalled(); }));
  EXPECT_NO_THROW(client.release(client.acquire({.size_bytes = 1_MiB}).id));
  source().resume();
  EXPECT_TRUE(source().honours(slow.get()));
}

TEST_P(EitherClient, ThreadsThatRaceForNamesLeakNothing) {
  Client& client = open();
  const auto race = [&](unsigned seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 60; ++round) {
      const std::string name(1, static_cast<char>('a' + random() % 2));
      try {
        switch (random() % 4) {
          case 0: client.release_name(name); break;
          case 1: client.release(client.attach(name, Rights::read).id); break;
          default: client.release(client.acquire({.size_bytes = 1 + random() % 4_MiB, .name = name}).id);
        }
      } catch (const Error& error) {
        EXPECT_THAT(base::code_of(error), testing::AnyOf(Errc::not_found, Errc::name_taken)) << error.what();
      }
    }
  };
  std::vector<std::thread> threads;
  for (unsigned seed = 0; seed < 4; ++seed) threads.emplace_back(race, seed);
  for (std::thread& thread : threads) thread.join();
  EXPECT_TRUE(eventually([&] { return all_free(client) && source().chunks() == 0; }));
}

TEST(EmbeddedClient, HasAPoolForEachNodeAndReturnsAllWhenItEnds) {
  FakeSource source;
  auto client = open_embedded({}, source, {});
  EXPECT_EQ(client->pools().size(), base::Topology::host().rank(Tier::any).size());
  client->acquire({.size_bytes = 1_MiB});
  source.map_all();
  client.reset();
  EXPECT_EQ(source.chunks(), 0U);
  source.unmap_all();
}

}  // namespace
}  // namespace weft::control
