// The service is killed between any two steps of an allocation or a release. The agent runs in this
// process, over a source that stalls at the chosen step.
#include <nlohmann/json.hpp>

#include "control/redfish/json.hpp"
#include "tests/system/control/clients.hpp"

namespace weft::control {
namespace {

using Step = FakeSource::Step;

constexpr const char* kept_request =
    R"({"RequestId": "r", "SizeBytes": 8388608, "Name": "kept", "Keep": true})";

class ServiceCrash : public testing::Test {
 protected:
  /// Starts `call`, and kills and restarts the service once the agent has reached the step.
  template <class Call>
  auto crash_at(Step step, const Call& call) {
    source.stall_at(step);
    auto result = std::async(std::launch::async, call);
    EXPECT_TRUE(eventually([&] { return source.stalled(); }));
    fabric.service().kill();
    // These two stall the agent's own thread, which the restarted service would wait for.
    if (step == Step::grant || step == Step::revoke) source.resume();
    fabric.service().restart();
    source.resume();
    return result.get();
  }

  /// Whether service and agent come to agree on this much, beside the lease that was acknowledged first.
  bool settles_at(std::size_t chunks, std::size_t grants) {
    return eventually([&] {
      return source.chunks() == chunks + 1 && source.grants() == grants + 1 &&
             client->leases().size() == chunks + 1 &&
             client->pools().at(0).free_bytes == 56_MiB - chunks * 8_MiB;
    });
  }

  void TearDown() override { EXPECT_EQ(client->describe(earlier.id), earlier.descriptor); }

  test::Fabric fabric{patient()};
  LocalAgent agent{config_for(fabric), {{"pool", 64_MiB}}};
  FakeSource& source = agent.source();
  std::unique_ptr<Client> client = connect(fabric);
  Lease earlier = client->acquire({.size_bytes = 8_MiB, .name = "earlier"});
};

TEST_F(ServiceCrash, AcquireThatIsGivenUpLeaksNothing) {
  for (const Step step : {Step::create, Step::grant}) {
    EXPECT_FALSE(crash_at(step, [&] { return act_once(fabric, "Acquire", kept_request); }).ok());
    EXPECT_TRUE(settles_at(0, 0));
  }
}

TEST_F(ServiceCrash, AcquireThatIsRetriedAllocatesOnce) {
  for (const Step step : {Step::create, Step::grant}) {
    const Lease lease = crash_at(step, [&] { return client->acquire({.size_bytes = 8_MiB, .name = "new"}); });
    EXPECT_TRUE(settles_at(1, 1));
    EXPECT_TRUE(source.honours(lease));
    client->release(lease.id);
  }
}

TEST_F(ServiceCrash, AcquireWhoseReplyWasLostIsAnsweredAgain) {
  const Json lost = Json::parse(act_once(fabric, "Acquire", kept_request).body);
  fabric.service().restart();
  const Json again = Json::parse(act_once(fabric, "Acquire", kept_request).body);
  EXPECT_EQ(again.at("Id"), lost.at("Id"));
  EXPECT_EQ(Fields(again).oem().text("Descriptor"), Fields(lost).oem().text("Descriptor"));
  EXPECT_TRUE(settles_at(1, 1));
}

TEST_F(ServiceCrash, AttachThatIsGivenUpLeavesNoGrant) {
  crash_at(Step::grant,
           [&] { return act_once(fabric, "Attach", R"({"RequestId": "r", "Name": "earlier"})"); });
  EXPECT_TRUE(settles_at(0, 0));
}

TEST_F(ServiceCrash, ReleaseIsFinishedAfterTheRestart) {
  const Lease own = client->acquire({.size_bytes = 8_MiB});
  crash_at(Step::destroy, [&] { client->release(own.id); });
  EXPECT_TRUE(settles_at(0, 0));
  const Lease attached = client->attach("earlier", base::Rights::read);
  crash_at(Step::revoke, [&] { client->release(attached.id); });
  EXPECT_TRUE(settles_at(0, 0));
  EXPECT_EQ(client->leases().at(0).holders, 1U);
}

TEST_F(ServiceCrash, SetAsideMemoryStaysChargedAcrossARestart) {
  source.map_all();
  client->release(client->acquire({.size_bytes = 8_MiB}).id);
  fabric.service().restart();
  EXPECT_EQ(client->pools().at(0).set_aside_bytes, 8_MiB);
  source.unmap_all();
  EXPECT_TRUE(settles_at(0, 0));
}

TEST(ServiceCrashBeforeTheAgentReads, LeaksNothing) {
  test::Fabric fabric(patient());
  test::Daemon& agent = fabric.add_agent({.memory = "8M"});
  const auto client = connect(fabric);
  agent.freeze();
  auto lost = std::async(std::launch::async, [&] { return act_once(fabric, "Acquire", kept_request); });
  EXPECT_TRUE(eventually([&] { return client->pools().at(0).free_bytes == 0; }));
  fabric.service().kill();
  EXPECT_FALSE(lost.get().ok());
  agent.thaw();
  fabric.service().restart();
  EXPECT_TRUE(eventually([&] { return all_free(*client); }));
  EXPECT_EQ(act_once(fabric, "Acquire", kept_request).status, 201);
}

}  // namespace
}  // namespace weft::control
