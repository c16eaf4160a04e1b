#include "tests/fuzz/support/site.hpp"

#include <sodium.h>

#include "control/redfish/protocol.hpp"
#include "tests/fuzz/support/offline_loop.hpp"
#include "tests/fuzz/support/target.hpp"

namespace weft::fuzz {

using namespace control;
using namespace std::chrono_literals;

std::map<std::string, std::string> MemoryStore::load(Kind kind) {
  std::map<std::string, std::string> found;
  for (const auto& [key, document] : records) {
    if (key.first == kind) found[key.second] = document.value();
  }
  return found;
}

void MemoryStore::commit(const Changes& changes) {
  for (const auto& [key, document] : changes) {
    changes_beside_audit += key.first != Kind::audit;
    records.erase(key);
    if (document) records.emplace(key, document);
  }
}

Site::Site() : config_(sunfish_config()) {
  seek_randomness(0);
  config_.daemon.lease_term = 24h;
  config_.token = admin_token;
  service_.emplace(loop_, store_, config_, admin_token);
  config_.service =
      url_of("127.0.0.1", loop_.listen("127.0.0.1", 0, {}, std::bind_front(&Service::handle, &*service_)));
  service_->start([] {});
  add_agent({"dram", 64_MiB});
  add_agent({.name = "disks", .size_bytes = 64_MiB, .block = true});
  add_vendor();
  must("admin", uri::tenants, {{"Id", "own"}});
  add_account("owner", "Operator");
  add_account("reader", "ReadOnly");
  must("owner", uri::action(uri::composition, "Acquire"),
       {{"RequestId", "first"}, {"SizeBytes", 4096}, {"Name", "region"}, {"Pool", "dram"}, {"Keep", true}});
}

Site::~Site() { reset_loops(); }

void Site::add_agent(const base::PoolConfig& pool) {
  base::Config config = config_;
  config.pools = {pool};
  const auto ready = std::make_shared<bool>(false);
  agents_.push_back(std::make_unique<PoolAgent>(
      loop_, source_, config, Enrolment::Events{[ready] { *ready = true; }, check_sentence}));
  run_tasks();
  require(*ready, "an agent can join", pool.name);
}

void Site::add_vendor() {
  vendor_.emplace(small_fabric());
  const auto announce = [&](const std::string& context, const char* message, const std::string& origin) {
    const Json record = {{"MessageId", fmt::format("ResourceEvent.1.4.{}", message)},
                         {"MessageArgs", Json::array({"Redfish", vendor_->url()})},
                         {"OriginOfCondition", link_to(origin)}};
    must("admin", uri::event_listener, {{"Context", context}, {"Events", Json::array({record})}});
  };
  announce("", "AggregationSourceDiscovered", uri::child(uri::methods, "vendor"));
  announce(uri::last_segment(vendor_->source()), "ResourceCreated", "/redfish/v1/Fabrics/X");
}

void Site::add_account(const std::string& name, const char* role) {
  must("admin", uri::accounts,
       {{"UserName", name}, {"RoleId", role}, {"Oem", {{"Weft", {{"Tenant", "own"}}}}}});
  tokens_[name] =
      must("admin", uri::action(uri::child(uri::accounts, name), "IssueToken"), Json::object()).at("Token");
}

Json Site::must(const std::string& caller, const std::string& path, const Json& body) {
  const Response response = ask(caller, {"POST", path, {}, to_text(body)}).value();
  require(response.status < 300, "the site can be set up", response.body);
  return Json::parse(response.body);
}

std::optional<Response> Site::ask(const std::string& caller, Request request) {
  if (tokens_.contains(caller)) request.headers["x-auth-token"] = tokens_.at(caller);
  request.peer = "127.0.0.1";
  const auto response = std::make_shared<std::optional<Response>>();
  const Reply reply = [response](const Response& given) {
    if (!*response) *response = given;
  };
  attempt(reply, [&] { service_->handle(request, reply); });
  run_tasks();
  for (int turn = 0; turn < 12 && !*response; ++turn) pass_time(250ms);
  return *response;
}

void Site::check_restart() {
  pass_time(1s);
  reset_loops();
  service_.emplace(loop_, store_, config_, admin_token);
}

}  // namespace weft::fuzz

// The linker puts this in place of libsodium's call, so that a password costs no more than another field.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" decltype(crypto_pwhash_str_alg) __real_crypto_pwhash_str_alg;
extern "C" int __wrap_crypto_pwhash_str_alg(char* hash, const char* password, unsigned long long size,
                                            unsigned long long /*passes*/, std::size_t /*memory*/,
                                            int algorithm) {
  return __real_crypto_pwhash_str_alg(hash, password, size, crypto_pwhash_OPSLIMIT_MIN,
                                      crypto_pwhash_MEMLIMIT_MIN, algorithm);
}
// NOLINTEND(readability-identifier-naming)
