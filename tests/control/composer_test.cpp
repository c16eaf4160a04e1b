#include "control/service/composer.hpp"

#include "tests/control/rig.hpp"

namespace weft::control {
namespace {

class Composer : public testing::Test {
 protected:
  Pool& add(const std::string& name, const std::string& host, std::uint64_t size_bytes,
            std::optional<unsigned> node = {}) {
    return pools_[name] = {
               .name = name, .host = host, .node = node, .size_bytes = size_bytes, .available = true};
  }

  Placement place(const LeaseRequest& request, const std::vector<unsigned>& nodes = {0, 1}) const {
    return compose(pools_, {.request = request, .host = "here", .nodes = nodes});
  }

 private:
  Pools pools_;
};

TEST_F(Composer, PrefersALocalPoolWhileItHasRoom) {
  add("far", "there", 1_TiB);
  add("near", "here", 1_GiB);
  EXPECT_EQ(place({.size_bytes = 1_GiB}).pool, "near");
  EXPECT_EQ(place({.size_bytes = 1_GiB + 1}).pool, "far");
  EXPECT_EQ(place({.size_bytes = 1, .pool = "far"}).pool, "far");
}

TEST_F(Composer, FollowsTheClientsRankingOfItsNodes) {
  add("dram", "here", 2_GiB, 0);
  add("cxl", "here", 1_GiB, 1);
  EXPECT_EQ(place({.size_bytes = 1, .tier = Tier::latency}, {0, 1}).pool, "dram");
  EXPECT_EQ(place({.size_bytes = 1, .tier = Tier::capacity}, {1, 0}).pool, "cxl");
  EXPECT_EQ(place({.size_bytes = 2_GiB, .tier = Tier::capacity}, {1, 0}).pool, "dram");
  EXPECT_EQ(place({.size_bytes = 1, .node = 1}).pool, "cxl");
}

TEST_F(Composer, BindsAnUnboundPoolOnlyWhenAsked) {
  add("any", "here", 1_GiB);
  EXPECT_EQ(place({.size_bytes = 1}).node, std::nullopt);
  EXPECT_EQ(place({.size_bytes = 1, .tier = Tier::capacity}, {1, 0}).node, 1U);
  EXPECT_EQ(place({.size_bytes = 1, .node = 1}).node, 1U);
}

TEST_F(Composer, RanksRemotePoolsByWhatTheTierIsAbout) {
  add("quick", "a", 1_GiB).latency_ns = 80;
  add("wide", "b", 1_GiB).bandwidth_mib_per_s = 400'000;
  add("large", "c", 1_TiB);
  EXPECT_EQ(place({.size_bytes = 1, .tier = Tier::latency}).pool, "quick");
  EXPECT_EQ(place({.size_bytes = 1, .tier = Tier::bandwidth}).pool, "wide");
  EXPECT_EQ(place({.size_bytes = 1, .tier = Tier::capacity}).pool, "large");
}

TEST_F(Composer, RefusalGivesEachPoolsReason) {
  add("node7", "there", 1_TiB);
  EXPECT_TRUE(
      refuses([&] { place({.size_bytes = 8_GiB, .mappable = true}); }, Errc::no_path, {"weftd --join"}));
  add("cxl0", "here", 16_GiB).used_bytes = 14_GiB;
  EXPECT_TRUE(
      refuses([&] { place({.size_bytes = 8_GiB, .mappable = true}); }, Errc::pool_full,
              {"no pool can give 8 GiB of mappable memory: cxl0 has 2 GiB free of 16 GiB, and node7 is "
               "reachable only over the fabric"}));
}

TEST_F(Composer, NeverChoosesAnUnavailablePoolOrAnotherHostsNode) {
  add("down", "here", 1_GiB, 0).available = false;
  add("far", "there", 1_GiB, 0);
  EXPECT_EQ(place({.size_bytes = 1}).pool, "far");
  EXPECT_TRUE(refuses([&] { place({.size_bytes = 1, .node = 0}); }, Errc::service_unavailable,
                      {"down is unavailable"}));
}

TEST_F(Composer, OffersAPoolOnLoopbackOnlyToItsOwnHost) {
  add("head", "there", 1_TiB).loopback = true;
  EXPECT_TRUE(refuses([&] { place({.size_bytes = 1}); }, Errc::no_path, {"head", "loopback", "--address"}));
  add("far", "elsewhere", 1_GiB);
  EXPECT_EQ(place({.size_bytes = 1}).pool, "far");
  add("near", "here", 1_MiB).loopback = true;
  EXPECT_EQ(place({.size_bytes = 1}).pool, "near");
}

TEST(Policies, EachHasItsOwnAimAndHealthComesFirst) {
  Pools pools;
  const auto add = [&](const char* name, const char* host, std::uint64_t size_mib, std::uint64_t used_mib) {
    pools[name] = {.name = name,
                   .host = host,
                   .size_bytes = size_mib << 20,
                   .available = true,
                   .used_bytes = used_mib << 20};
  };
  add("near", "here", 100, 50);
  add("snug", "there", 100, 88);
  add("roomy", "there", 1000, 100);
  const Demand demand{.request = {.size_bytes = 10_MiB}, .host = "here"};
  EXPECT_EQ(compose(pools, demand, base::PoolPolicy::nearest).pool, "near");
  EXPECT_EQ(compose(pools, demand, base::PoolPolicy::best_fit).pool, "snug");
  EXPECT_EQ(compose(pools, demand, base::PoolPolicy::spread).pool, "roomy");
  const Demand from_afar{.request = demand.request, .host = "elsewhere"};
  EXPECT_EQ(compose(pools, from_afar, base::PoolPolicy::nearest).pool, "roomy");
  EXPECT_EQ(compose(pools, from_afar, base::PoolPolicy::pack).pool, "snug");
  EXPECT_EQ(compose(pools, demand, base::PoolPolicy::pack).pool, "near");
  pools["near"].asleep = true;
  EXPECT_EQ(compose(pools, demand, base::PoolPolicy::pack).pool, "snug");
  pools["near"].asleep = false;
  pools["snug"].degraded = true;
  EXPECT_EQ(compose(pools, demand, base::PoolPolicy::best_fit).pool, "near");
  EXPECT_EQ(explain(pools, demand, base::PoolPolicy::best_fit).back().pool, "snug");
}

TEST_F(Composer, RefusalStaysShortWithManyPools) {
  for (int index = 0; index < 100; ++index) add("pool" + std::to_string(index), "there", 1_MiB);
  EXPECT_TRUE(refuses([&] { place({.size_bytes = 1_GiB}); }, Errc::pool_full, {"92 more"}));
}

}  // namespace
}  // namespace weft::control
