// Subscriptions, streams, the audit log and metrics.
#include "control/client/event_reader.hpp"
#include "control/redfish/protocol.hpp"
#include "control/redfish/resources.hpp"
#include "tests/control/vendor.hpp"

namespace weft::control {
namespace {

using test::eventually;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* event_service = "/redfish/v1/EventService";
constexpr const char* subscriptions = "/redfish/v1/EventService/Subscriptions";

/// The last part of each MessageId that it is given.
class Heard {
 public:
  void take(const Fields& record) {
    const std::lock_guard lock(mutex_);
    const std::string id = record.text("MessageId");
    keys_.push_back(id.substr(id.rfind('.') + 1));
  }
  /// Once there are this many.
  std::vector<std::string> first(std::size_t count) {
    EXPECT_TRUE(eventually([&] { return all().size() >= count; }));
    return all();
  }

 private:
  std::vector<std::string> all() {
    const std::lock_guard lock(mutex_);
    return keys_;
  }

  std::mutex mutex_;
  std::vector<std::string> keys_;
};

class Events : public testing::Test {
 protected:
  Events() {
    listener.set_fault([this](const Request& request, const auto&) -> Response {
      if (failures_left-- > 0) return {503};
      const Json event = body_of(request);
      EXPECT_EQ(event.at("Context"), "mine");
      for (const Fields& record : Fields(event).objects("Events")) heard.take(record);
      return {204};
    });
    admin.send("PATCH", event_service, {{"DeliveryRetryAttempts", 1}, {"DeliveryRetryIntervalSeconds", 1}});
  }

  std::string subscribe(const Web& who, Json filter = Json::object()) {
    filter.update({{"Destination", listener.url() + "/hook"}, {"Protocol", "Redfish"}, {"Context", "mine"}});
    return who.create(subscriptions, filter);
  }
  static void cycle(const Web& who) {
    const auto client = who.client();
    client->release(client->acquire({.size_bytes = 1}).id);
  }
  static void test_event(const Web& who) {
    who.send("POST", std::string(event_service) + "/Actions/EventService.SubmitTestEvent", Json::object());
  }

  Heard heard;
  std::atomic<int> failures_left = 0;
  Vendor listener{{}};
  LocalService service{sunfish_config()};
  Web admin{service.client_config()};
  LocalAgent agent{service.client_config(), {{"pool", 64_MiB}}};
};

TEST_F(Events, WithNoFilterASubscriberGetsAllOfItsTenantsInOrder) {
  const Web red = admin.as("ruby", "red", "Administrator");
  subscribe(red);
  cycle(admin.as("sky", "blue"));
  cycle(red);
  test_event(red);
  EXPECT_THAT(heard.first(5),
              ElementsAre("ResourceCreated", "LeaseGranted", "LeaseEnded", "ResourceRemoved", "TestMessage"));
}

TEST_F(Events, FiltersMatchWithoutTheVersionAndOutliveARestart) {
  subscribe(admin, {{"MessageIds", Json::array({"Weft.LeaseEnded", "ResourceEvent.1.0.ResourceCreated"})},
                    {"OriginResources", links_to({"/redfish/v1/Fabrics/pool"})},
                    {"SubordinateResources", true}});
  service.restart();
  cycle(admin);
  cycle(admin);
  EXPECT_THAT(heard.first(2), ElementsAre("LeaseEnded", "LeaseEnded"));
}

TEST_F(Events, AFailedDeliveryIsRetriedAndThenFollowsItsPolicy) {
  const std::string patient = subscribe(admin, {{"DeliveryRetryPolicy", "SuspendRetries"}});
  failures_left = 1;
  test_event(admin);
  EXPECT_EQ(heard.first(1).size(), 1U);

  const std::string hasty = subscribe(admin);
  failures_left = 4;
  test_event(admin);
  EXPECT_TRUE(eventually([&] {
    return admin.get(hasty).status == 404 && admin.get(patient).at("/Status/State") == "Disabled";
  }));
  admin.send("POST", patient + "/Actions/EventDestination.ResumeSubscription", Json::object());
  EXPECT_EQ(heard.first(2).size(), 2U);
}

TEST(Subscribers, MustBeOnTheAllowList) {
  const Vendor listener({});
  const LocalService service;
  EXPECT_TRUE(
      refused(Web(service.client_config()).send("POST", subscriptions, {{"Destination", listener.url()}}),
              403, {"`subscribers`"}));
}

TEST_F(Events, AStreamResumesWhereItWasLeftAndTellsOfAGap) {
  EventReader reader([&](const Fields& record) { heard.take(record); });
  const std::string filter = "?$filter=RegistryPrefix%20eq%20'Weft'";
  const auto listen_for = [&](std::size_t count, const std::function<void()>& meanwhile) {
    Caller caller;
    caller.send(admin.origin(), reader.call(filter, test::patience), [](const Answer&) {});
    meanwhile();
    return heard.first(count);
  };
  listen_for(1, [&] {
    ASSERT_TRUE(eventually([&] { return !admin.members(subscriptions).empty(); }));
    admin.act("Acquire", {{"RequestId", "r"}, {"SizeBytes", 1}});
  });
  EXPECT_TRUE(eventually([&] { return admin.members(subscriptions).empty(); }));
  cycle(admin);
  EXPECT_THAT(listen_for(3, [] {}), ElementsAre("LeaseGranted", "LeaseGranted", "LeaseEnded"));
  service.restart();
  EXPECT_EQ(listen_for(4, [] {}).back(), "EventBufferExceeded");
}

TEST_F(Events, DeletingAStreamsResourceEndsIt) {
  auto stream = std::async(std::launch::async, [&] {
    return admin.call({.path = uri::event_stream, .on_data = [](std::string_view) {}});
  });
  ASSERT_TRUE(eventually([&] { return !admin.members(subscriptions).empty(); }));
  const std::string destination = admin.members(subscriptions).at(0);
  EXPECT_EQ(admin.get(destination).at("/SubscriptionType"), "SSE");
  EXPECT_EQ(admin.send("DELETE", destination).status, 204);
  EXPECT_EQ(stream.wait_for(test::patience), std::future_status::ready);
}

TEST_F(Events, AHolderLearnsFromItsStreamWhyItsLeaseEnded) {
  std::promise<std::string> reason;
  const auto client =
      admin.client([&](const LeaseId&, LeaseNews, const std::string& text) { reason.set_value(text); });
  client->acquire({.size_bytes = 1, .name = "shared"});
  ASSERT_TRUE(eventually([&] { return !admin.members(subscriptions).empty(); }));
  admin.client()->release_name("shared");
  EXPECT_THAT(reason.get_future().get(), HasSubstr("its region was released"));
}

TEST_F(Events, TheAuditLogKeepsWhoDidWhatAndWhatWasRefused) {
  const Web red = admin.as("ruby", "red");
  const std::string lease = red.act("Acquire", {{"RequestId", "r"}, {"SizeBytes", 1}}).location;
  red.send("POST", uri::tenants, {{"Id", "mine"}});
  red.send("PATCH", uri::child(uri::accounts, "ruby"), {{"Password", "a new secret"}});
  service.restart();
  const Said log = red.get("/redfish/v1/Managers/weftd/LogServices/Audit/Entries?$expand=.");
  EXPECT_EQ(log.at("/Members@odata.count"), 3);
  EXPECT_EQ(log.at("/Members/0/Originator"), "ruby");
  EXPECT_EQ(log.at("/Members/0/MessageArgs"), Json::array({"POST", lease, "201"}));
  EXPECT_EQ(log.at("/Members/1/MessageArgs/2"), "403");
  EXPECT_THAT(log.body, Not(HasSubstr("a new secret")));
}

TEST_F(Events, MetricsAndReportsGiveTheSameFigures) {
  const Web red = admin.as("ruby", "red");
  red.act("Acquire", {{"RequestId", "r"}, {"SizeBytes", 16_MiB}});
  red.act("Renew", {{"TrafficBytes", 5000}});
  const std::string text = red.get("/metrics").body;
  for (const char* line :
       {"weft_pool_free_bytes{pool=\"pool\"} 50331648\n", "weft_tenant_leases{tenant=\"red\"} 1\n",
        "weft_tenant_traffic_bytes_total{tenant=\"red\"} 5000\n",
        "# TYPE weft_tenant_traffic_bytes_total counter\n"}) {
    EXPECT_THAT(text, HasSubstr(line));
  }
  EXPECT_THAT(text, Not(HasSubstr("tenant=\"admin\"")));
  EXPECT_EQ(red.get(uri::child(uri::reports, "Pools")).at("/MetricValues/1/MetricValue"), "50331648");
}

}  // namespace
}  // namespace weft::control
