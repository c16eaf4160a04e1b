// Sunfish registration, with the test playing first the agent and then the service.
#include <atomic>
#include <nlohmann/json.hpp>

#include "control/agents/pool_agent.hpp"
#include "control/redfish/protocol.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"
#include "control/redfish/workers.hpp"
#include "tests/control/rig.hpp"

namespace weft::control {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string method = std::string(uri::methods) + "/scripted";
const std::string fabric = "/redfish/v1/Fabrics/scripted";

class ScriptedAgent : public testing::Test {
 protected:
  Answer send(const char* message, const std::string& origin, const std::string& context, Json record = {}) {
    record["MessageId"] = std::string("ResourceEvent.1.x.") + message;
    record["OriginOfCondition"] = link_to(origin);
    const Json event = {{"Context", context}, {"Events", Json::array({record})}};
    return caller_.wait(origin_, {"POST", uri::event_listener, to_text(event), test::patience});
  }

  Answer discover(const std::string& public_key = {}) {
    const Json oem = {{"Token", "agents-token"},
                      {"PublicKey", public_key.empty() ? public_key_of(identity_) : public_key}};
    return send("AggregationSourceDiscovered", method, "",
                {{"MessageArgs", Json::array({"Redfish", url_})}, {"Oem", weft_oem("EventRecord", oem)}});
  }

  /// Registers, and uploads a tree in which each resource has the links that `links` gives it.
  Answer upload(std::function<std::vector<std::string>(const std::string&)> links) {
    EXPECT_EQ(discover().status, 200);
    std::unique_lock lock(mutex_);
    links_ = std::move(links);
    const std::string context = context_;
    lock.unlock();
    return send("ResourceCreated", fabric, context);
  }

  Answer get(const std::string& path) { return caller_.wait(origin_, {"GET", path, "", test::patience}); }

  /// What the service has asked, apart from its periodic checks.
  std::vector<std::string> requests() {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

 private:
  void serve(const Request& request, const Reply& reply) {
    const std::lock_guard lock(mutex_);
    EXPECT_EQ(request.header("x-auth-token"), "agents-token");
    if (request.method == "POST") return reply(json_response({{"Generation", 1}}));
    requests_.push_back(request.method + " " + request.target);
    if (request.method == "PATCH") {
      context_ = Fields(body_of(request)).text("Context");
      return reply({204});
    }
    if (request.target == method) {
      Json body = resource(method, "ConnectionMethod.v1_2_0", "scripted");
      body["ConnectionMethodVariant"] = "Weft";
      return reply(json_response(body));
    }
    Json body = resource(request.target, "Fabric.v1_4_0", "scripted");
    for (const std::string& link : links_(request.target))
      body["Links"]["ManagedBy"].push_back(link_to(link));
    reply(json_response(body));
  }

  LocalService service_;
  Origin origin_ = service_origin(service_.client_config());
  Caller caller_;
  std::mutex mutex_;
  std::function<std::vector<std::string>(const std::string&)> links_;
  std::vector<std::string> requests_;
  std::string context_;
  Identity identity_ = issue(make_authority(), {"127.0.0.1"});
  Loop loop_;
  std::string url_ =
      url_of("127.0.0.1",
             loop_.listen("127.0.0.1", 0, identity_,
                          [this](const Request& request, const Reply& reply) { serve(request, reply); }));
  Running running_{loop_};
};

TEST_F(ScriptedAgent, IsReadGivenItsContextAndCrawledAncestorsFirst) {
  const Answer answer = upload([](const std::string&) {
    return std::vector<std::string>{fabric, "/redfish/v1/Chassis/box/Memory#/part",
                                    "/redfish/v1/Fabrics/../AccountService",
                                    "//127.0.0.1:1/redfish/v1/Fabrics/x", uri::composition};
  });
  EXPECT_EQ(answer.body, "[]");
  EXPECT_THAT(requests(),
              ElementsAre("GET " + method, std::string("PATCH ") + uri::subscription, "GET " + fabric,
                          "GET /redfish/v1/Chassis/box", "GET /redfish/v1/Chassis/box/Memory"));
  const Json stored = Json::parse(get(fabric).body);
  const std::string source =
      get(Fields(stored).object("Oem").object("Sunfish_RM").link("ManagingAgent")).body;
  EXPECT_THAT(source,
              testing::AllOf(HasSubstr(method), HasSubstr(fabric), testing::Not(HasSubstr("agents-token"))));
}

TEST_F(ScriptedAgent, KeepsOneSourceWhenItRegistersTwice) {
  EXPECT_EQ(discover().status, 200);
  EXPECT_EQ(discover().status, 200);
  EXPECT_EQ(Json::parse(get(uri::sources).body).at("Members").size(), 1U);
}

TEST_F(ScriptedAgent, IsNotCalledUnlessItHoldsTheKeyThatWasAnnounced) {
  EXPECT_THAT(discover(digest_of("another key")).body, HasSubstr("cannot call the agent"));
  EXPECT_THAT(requests(), testing::IsEmpty());
}

TEST_F(ScriptedAgent, CannotUploadWithoutItsContext) {
  EXPECT_EQ(send("ResourceCreated", fabric, "unknown").status, 400);
}

TEST_F(ScriptedAgent, EndlessTreeIsRefusedWhole) {
  EXPECT_THAT(upload([](const std::string& path) { return std::vector{path + "/deeper"}; }).body,
              HasSubstr("16 links"));
  const Answer wide = upload([](const std::string& path) {
    std::vector<std::string> links(3000, path + "/");
    for (std::size_t index = 0; index < links.size(); ++index) links[index] += std::to_string(index);
    return links;
  });
  EXPECT_THAT(wide.body, HasSubstr("32768 resources"));
  EXPECT_EQ(get(fabric).status, 404);
}

TEST(PoolAgent, ObeysOnlyItsServiceAndNothingFromBeforeAFence) {
  const test::TemporaryDirectory directory;
  const Identity authority = make_authority();
  std::promise<Json> discovered;
  Loop loop;
  Reply pending;
  const std::uint16_t port = loop.listen("127.0.0.1", 0, issue(authority, {"127.0.0.1"}),
                                         [&](const Request& request, const Reply& reply) {
                                           EXPECT_EQ(request.header("x-auth-token"), "services-token");
                                           pending = reply;
                                           discovered.set_value(body_of(request).at("Events").at(0));
                                         });
  base::Config config = LocalService::patient_config();
  config.service = url_of("127.0.0.1", port);
  config.ca_file = directory.write("ca.pem", authority.certificate);
  config.token = "services-token";
  config.pools = {{"pool", 1_MiB}};
  FakeSource source;
  const PoolAgent agent(loop, source, config, {[] {}, [](const Error&) {}});
  const Running running(loop);

  const Json event = discovered.get_future().get();
  const Fields record(event);
  EXPECT_EQ(record.text("MessageId"), "ResourceEvent.1.4.AggregationSourceDiscovered");
  const auto post = [&](const std::string& token, const std::string& path, const std::string& body) {
    const Origin origin{record.texts("MessageArgs").at(1), token, "", record.oem().text("PublicKey")};
    return Caller().wait(origin, {"POST", path, body, test::patience}).status;
  };
  const auto create = [&](const std::string& token, int generation) {
    return post(token, "/redfish/v1/Chassis/pool/MemoryDomains/pool/MemoryChunks",
                to_text({{"Id", "chunk"},
                         {"Oem", weft_oem("MemoryChunks", {{"Generation", generation}, {"SizeBytes", 1}})}}));
  };
  const std::string token = record.oem().text("Token");
  EXPECT_EQ(create("services-token", 0), 401);
  EXPECT_EQ(post(token, uri::action(record.link("OriginOfCondition"), "Fence"), "{}"), 200);
  EXPECT_EQ(create(token, 0), 412);
  EXPECT_EQ(source.chunks(), 0U);
  EXPECT_EQ(create(token, 1), 201);
}

TEST(PoolAgent, OnLoopbackServesNoCallerFromAnotherHost) {
  const LocalService service;
  const LocalAgent agent(service.client_config(), {{"pool", 1_MiB}});
  const auto acquire = [&](const char* host) {
    const Json body = {{"RequestId", "request"}, {"SizeBytes", 1}, {"Host", host}};
    return Caller().wait(service_origin(service.client_config()),
                         {"POST", uri::action(uri::composition, "Acquire"), to_text(body), test::patience});
  };
  EXPECT_THAT(acquire("another").body, HasSubstr("--address"));
  EXPECT_EQ(acquire("").status, 201);
}

TEST(PoolAgent, HasAWorkerForEveryOrderInFlight) {
  std::atomic<std::size_t> started = 0;
  std::promise<void> finish;
  const std::shared_future<void> finished = finish.get_future();
  Loop loop;
  for (std::size_t order = 0; order < max_orders_in_flight; ++order) {
    loop.offload(
        [&started, finished] {
          ++started;
          finished.wait();
        },
        [](const std::exception_ptr&) {});
  }
  const Running running(loop);
  EXPECT_TRUE(test::eventually([&] { return started == max_orders_in_flight; }));
  finish.set_value();
}

}  // namespace
}  // namespace weft::control
