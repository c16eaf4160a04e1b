// The service as any HTTP client sees it.
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "control/redfish/json.hpp"
#include "control/redfish/protocol.hpp"
#include "control/redfish/routes.hpp"
#include "tests/control/rig.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

/// Sends bytes as they are, and returns all that comes back until the server closes the connection.
std::string converse(const std::string& url, const std::string& bytes) {
  std::signal(SIGPIPE, SIG_IGN);
  const detail::Handle<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  const detail::Handle<BIO, BIO_free_all> stream(BIO_new_ssl_connect(context.get()));
  const std::string address = url.substr(url.find("//") + 2);
  BIO_set_conn_hostname(stream.get(), address.c_str());
  BIO_write(stream.get(), bytes.data(), static_cast<int>(bytes.size()));
  std::string received;
  char buffer[4096];
  for (int size = 0; (size = BIO_read(stream.get(), buffer, sizeof buffer)) > 0;) {
    received.append(buffer, size);
    // Saying that nothing more will come lets the server close at once.
    ::shutdown(static_cast<int>(BIO_get_fd(stream.get(), nullptr)), SHUT_WR);
  }
  return received;
}

class Http : public testing::Test {
 protected:
  std::string send(const std::string& line, const std::string& headers = "",
                   const std::string& body = "") const {
    return converse(origin.url,
                    fmt::format("{} HTTP/1.1\r\nx-auth-TOKEN: {}\r\n{}Content-Length: {}\r\n\r\n{}", line,
                                origin.token, headers, body.size(), body));
  }

  Answer act(const char* name, const std::string& body) {
    return caller.wait(origin, {"POST", uri::action(uri::composition, name), body, test::patience});
  }

  Json get(const std::string& path) {
    return Json::parse(caller.wait(origin, {"GET", path, "", test::patience}).body);
  }

  LocalService service;
  LocalAgent agent{service.client_config(), {{"pool", 64_MiB}}};
  Origin origin = service_origin(service.client_config());
  Caller caller;
};

TEST_F(Http, OnlyTheRootIsOpenWithoutAToken) {
  EXPECT_THAT(converse(origin.url, "GET /redfish HTTP/1.1\r\n\r\n"), HasSubstr(R"({"v1":"/redfish/v1/"})"));
  EXPECT_THAT(converse(origin.url, "GET //redfish/v1/ HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 200"));
  for (const std::string line :
       {"GET /redfish/v1/Chassis", "GET /nothing", "POST /EventListener", "DELETE /redfish/v1/Fabrics/pool",
        "POST /redfish/v1/CompositionService/Actions/Oem/Weft.Acquire"}) {
    for (const char* header : {"", "X-Auth-Token: wrong\r\n"}) {
      EXPECT_THAT(
          converse(origin.url, line + " HTTP/1.1\r\nOData-Version: 9\r\n" + header + "\r\n"),
          AllOf(StartsWith("HTTP/1.1 401"), HasSubstr("WWW-Authenticate: "), HasSubstr("NoValidSession")));
    }
  }
}

TEST_F(Http, FollowsRedfishRulesForHeadersAndMethods) {
  EXPECT_THAT(send("GET /redfish/v1/Fabrics/pool/?ignored=1"),
              AllOf(StartsWith("HTTP/1.1 200"), HasSubstr("OData-Version: 4.0"), HasSubstr("Cache-Control: "),
                    HasSubstr("Allow: GET, HEAD\r"), HasSubstr("Fabric.v1_4_0.json>; rel=describedby")));
  EXPECT_THAT(send("HEAD /redfish/v1"), AllOf(StartsWith("HTTP/1.1 200"), testing::EndsWith("\r\n\r\n")));
  EXPECT_THAT(send("DELETE /redfish/v1/Fabrics/pool"),
              AllOf(StartsWith("HTTP/1.1 405"), HasSubstr("Allow: ")));
  EXPECT_THAT(send("GET /redfish/v1/Fabrics/other"),
              AllOf(StartsWith("HTTP/1.1 404"), HasSubstr("@Message.ExtendedInfo")));
  EXPECT_THAT(send("GET /redfish/v1", "OData-Version: 5.0\r\n"), StartsWith("HTTP/1.1 412"));
  EXPECT_THAT(send("GET /redfish/v1", "Accept: text/html\r\n"), StartsWith("HTTP/1.1 406"));
  EXPECT_THAT(send("GET /redfish/v1?$filter=x"), StartsWith("HTTP/1.1 501"));
  EXPECT_THAT(send("POST /EventListener", "Content-Type: text/plain\r\n", "{}"), StartsWith("HTTP/1.1 415"));
  EXPECT_THAT(
      send("POST " + uri::action(uri::composition, "Acquire"),
           "Content-Type: Application/JSON; charset=utf-8\r\n",
           "\xef\xbb\xbf{\"RequestId\": \"a\",\r\n \"SizeBytes\": 4.096e3}\r\n"),
      AllOf(StartsWith("HTTP/1.1 201"), HasSubstr("Location: /redfish/v1/Fabrics/pool/Connections/")));
}

TEST_F(Http, FollowsTheRulesOfHttp) {
  EXPECT_THAT(
      send("GET /redfish"),
      testing::ContainsRegex("\nDate: [A-Z][a-z]{2}, [0-9]{2} [A-Z][a-z]{2} [0-9]{4} [0-9:]{8} GMT\r"));
  EXPECT_THAT(send("GET " + origin.url + "/redfish/v1/Fabrics/pool"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(send("GET " + origin.url), StartsWith("HTTP/1.1 404"));
  EXPECT_THAT(send("GET /redfish", "Accept: text/html\r\nAccept: application/json\r\n"),
              StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(send("GET /redfish/v1", "If-None-Match: \"other\"\r\nIf-None-Match: " +
                                          get(uri::root).at("@odata.etag").get<std::string>() + "\r\n"),
              StartsWith("HTTP/1.1 304"));
  EXPECT_THAT(converse(origin.url, "GET /redfish HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"),
              HasSubstr("Connection: close"));
}

TEST_F(Http, AsksForABodyThatIsHeldBack) {
  const std::string expect = "Expect: 100-continue\r\n", go_on = "HTTP/1.1 100 Continue\r\n\r\n";
  EXPECT_THAT(converse(origin.url, "POST /EventListener HTTP/1.1\r\nContent-Length: 2\r\n" + expect + "\r\n"),
              StartsWith(go_on));
  EXPECT_THAT(send("POST " + uri::action(uri::composition, "ListPools"), expect, "{}"),
              StartsWith(go_on + "HTTP/1.1 200"));
}

TEST(Resource, LinksToWhereItsSchemaIsPublished) {
  const auto link = [](const char* type) {
    return resource_response({{"@odata.type", type}}, "GET").headers.at("Link");
  };
  EXPECT_THAT(link("#Storage.v1_9_0.Storage"), HasSubstr("/schemas/v1/Storage.v1_9_0.json>"));
  EXPECT_THAT(link("#Volume.v1_10_2.Volume"), HasSubstr("/schemas/swordfish/v1/Volume.v1_10_2.json>"));
  EXPECT_THAT(link("#StoragePoolCollection.StoragePoolCollection"),
              HasSubstr("/schemas/swordfish/v1/StoragePoolCollection.json>"));
}

TEST_F(Http, RefusesWhatExceedsItsLimits) {
  EXPECT_THAT(send("GET /redfish", "Filler: " + std::string(Loop::max_header_bytes, 'x') + "\r\n"),
              StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(converse(origin.url, "POST /EventListener HTTP/1.1\r\nContent-Length: 1048577\r\n\r\n{"),
              AllOf(StartsWith("HTTP/1.1 413"), HasSubstr("1048576")));
  EXPECT_THAT(
      converse(origin.url, "POST /EventListener HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n100001\r\n{"),
      StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(converse(origin.url, "not http\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(act("Renew", to_text({{"Connections", std::vector<std::string>(4097, "a")}})).body,
              HasSubstr("4096"));
}

TEST_F(Http, BadJsonIsRefusedWithItsCauseAndLeasesNothing) {
  const std::pair<std::string, const char*> cases[] = {
      {R"({"RequestId": "a", )", "line 1, column 20"},
      {"{\"Name\": \"\xff\"}", "UTF-8"},
      {"[]", "object"},
      {std::string(500'000, '['), "32 levels"},
      {R"({"RequestId": "a", "SizeBytes": 1e999})", "too large"},
      {R"({"RequestId": "a"})", "SizeBytes is missing"},
      {R"({"RequestId": "a", "SizeBytes": -1})", "whole number"},
      {R"({"RequestId": "a", "SizeBytes": 1.5})", "whole number"},
      {R"({"RequestId": "a", "SizeBytes": "1"})", "whole number"},
      {R"({"RequestId": "a", "SizeBytes": 1, "Node": 4294967296})", "2^32"},
      {R"({"RequestId": "a", "SizeBytes": 1, "Keep": "yes"})", "true or false"},
      {R"({"RequestId": "a", "SizeBytes": 1, "Mapable": true})", "Mappable"},
      {R"({"RequestId": "a", "SizeBytes": 1, "Tier": "fast"})", "latency"},
      {R"({"RequestId": "../a", "SizeBytes": 1})", "RequestId"},
  };
  for (const auto& [body, cause] : cases) {
    const Answer answer = act("Acquire", body);
    EXPECT_EQ(answer.status, 400) << cause;
    EXPECT_THAT(error_of(answer, origin.url).what(), HasSubstr(cause));
  }
  EXPECT_EQ(agent.source().chunks(), 0U);
}

TEST_F(Http, RepeatedRequestGetsTheSameLease) {
  const auto acquire = [&] {
    return Json::parse(act("Acquire", R"({"RequestId": "once", "SizeBytes": 1, "Name": "n"})").body);
  };
  agent.source().stall_at(FakeSource::Step::create);
  auto first = std::async(std::launch::async, acquire);
  auto during = std::async(std::launch::async, acquire);
  EXPECT_TRUE(test::eventually([&] { return agent.source().stalled(); }));
  const Answer early = act("Attach", R"({"RequestId": "early", "Name": "n"})");
  EXPECT_EQ(early.status, 404);
  EXPECT_THAT(error_of(early, origin.url).what(), HasSubstr("still being made"));
  agent.source().resume();
  const Json lease = first.get();
  for (const Json& again : {during.get(), acquire()}) {
    EXPECT_EQ(again.at("Id"), lease.at("Id"));
    EXPECT_EQ(Fields(again).oem().text("Descriptor"), Fields(lease).oem().text("Descriptor"));
  }
  EXPECT_EQ(agent.source().grants(), 1U);
}

TEST_F(Http, ListingsShowALeaseWithoutItsDescriptor) {
  const auto client = connect_to_service(service.client_config(), {});
  const Lease lease = client->acquire({.size_bytes = 3_MiB});
  const Json connection = get(lease.id.value);
  const Json chunk = get(Fields(connection).objects("MemoryChunkInfo").at(0).link("MemoryChunk"));
  EXPECT_EQ(chunk.at("MemoryChunkSizeMiB"), 3);
  EXPECT_EQ(get(uri::parent(lease.id.value)).at("Members"), Json::array({link_to(lease.id.value)}));
  EXPECT_THAT(connection.dump() + chunk.dump() + act("ListChunks", "{}").body,
              Not(HasSubstr(lease.descriptor.token.hex())));
}

TEST_F(Http, LongListingsComeInPages) {
  const auto client = connect_to_service(service.client_config(), {});
  for (int count = 0; count < 1001; ++count) client->acquire({.size_bytes = 1});
  EXPECT_EQ(client->leases().size(), 1001U);
  const Json first = get("/redfish/v1/Fabrics/pool/Connections");
  EXPECT_EQ(first.at("Members@odata.count"), 1001);
  EXPECT_EQ(first.at("Members").size(), 1000U);
  EXPECT_EQ(get(first.at("Members@odata.nextLink")).at("Members").size(), 1U);
}

TEST_F(Http, OthersAreServedBesideSlowOversizedAndNestedRequests) {
  const std::string opening = "POST /redfish/v1/SessionService/Sessions HTTP/1.1\r\nContent-Length: ";
  const std::string nested(500'000, '[');
  std::vector<std::future<std::string>> slow;
  slow.reserve(50);
  for (int count = 0; count < 50; ++count) {
    slow.push_back(
        std::async(std::launch::async, converse, origin.url, opening + (count % 2 == 0 ? "" : "9\r\n\r\n{")));
  }
  const std::string too_deep = opening + "500000\r\n\r\n" + nested;
  for (int count = 0; count < 5; ++count) {
    EXPECT_THAT(converse(origin.url, opening + "99999999999\r\n\r\n"), StartsWith("HTTP/1.1 413"));
    EXPECT_THAT(converse(origin.url, too_deep), HasSubstr("32 levels"));
    EXPECT_EQ(act("Acquire", to_text({{"RequestId", std::to_string(count)}, {"SizeBytes", 1}})).status, 201);
  }
  EXPECT_EQ(slow.back().wait_for(0s), std::future_status::timeout) << "it was still being waited for";
  for (auto& one : slow) EXPECT_EQ(one.get(), "");
}

TEST(HttpListener, DropsARequestThatNeverEnds) {
  Loop loop(200ms);
  const std::uint16_t port = loop.listen("127.0.0.1", 0, issue(make_authority(), {"127.0.0.1"}),
                                         [](const Request&, const Reply& reply) { reply({}); });
  const Running running(loop);
  EXPECT_EQ(converse(url_of("127.0.0.1", port), "POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\n{"), "");
}

TEST(Url, IsTakenAsPeopleTypeIt) {
  for (const char* text : {"https://head:8443", " HTTPS://head:8443/redfish/v1/\r\n", "head:8443"}) {
    EXPECT_EQ(parse_url(text).origin, "https://head:8443");
  }
  EXPECT_EQ(parse_url("https://[::1]").host, "::1");
  EXPECT_TRUE(refuses([] { parse_url("http://head:8443"); }, Errc::bad_configuration, {"TLS"}));
  EXPECT_TRUE(refuses([] { parse_url("https://admin:secret@head"); }, Errc::bad_configuration));
  EXPECT_TRUE(
      refuses([] { service_origin({.service = "head:1", .token = "a\r\nX-Other: b"}); }, Errc::denied));
}

}  // namespace
}  // namespace weft::control
