#include "control/service/actions.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/units.hpp"
#include "control/redfish/protocol.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_host_nodes = 1024;

/// One page of a map. `show` gives null for an entry that is left out.
template <class Map, class Show>
Response listing(const Map& entries, const Fields& body, const Show& show) {
  body.allow_only({"After"});
  Json page = {{"Members", Json::array()}};
  Json& members = page["Members"];
  auto at = entries.upper_bound(body.text_or("After", ""));
  for (; at != entries.end() && members.size() < page_size; ++at) {
    if (Json member = show(at->second); !member.is_null()) members.push_back(std::move(member));
  }
  if (at != entries.end()) page["Next"] = std::prev(at)->first;
  return json_response(page);
}

}  // namespace

const std::map<std::string, void (Actions::*)(const Actions::Invocation&)>& Actions::table() {
  static const std::map<std::string, void (Actions::*)(const Invocation&)> actions = {
      {"Acquire", &Actions::acquire},
      {"Attach", &Actions::attach},
      {"Describe", &Actions::describe},
      {"Renew", &Actions::renew},
      {"Find", &Actions::find},
      {"ListPools", &Actions::list_pools},
      {"ListChunks", &Actions::list_chunks},
  };
  return actions;
}

std::vector<std::string> Actions::names() {
  std::vector<std::string> names;
  for (const auto& [name, action] : table()) names.push_back(name);
  return names;
}

bool Actions::run(const std::string& path, const std::string& account, const Request& request,
                  const Reply& reply) {
  const std::string prefix = uri::action(uri::composition, "");
  const auto action = path.starts_with(prefix) ? table().find(path.substr(prefix.size())) : table().end();
  if (action == table().end()) return false;
  check_method(request, "POST");
  const Json body = body_of(request);
  (this->*action->second)({account, Fields(body), reply});
  return true;
}

void Actions::acquire(const Invocation& call) {
  const Fields& body = call.body;
  body.allow_only({"RequestId", "SizeBytes", "Mappable", "Tier", "Node", "Pool", "Name", "Keep", "Persistent",
                   "Block", "Host", "HostNodes"});
  const LeaseRequest request{.size_bytes = body.number("SizeBytes"),
                             .mappable = body.flag("Mappable"),
                             .tier = base::parse_tier(body.text_or("Tier", "any")),
                             .node = body.optional_index("Node"),
                             .pool = body.text_or("Pool", ""),
                             .name = body.text_or("Name", ""),
                             .keep = body.flag("Keep"),
                             .persistent = body.flag("Persistent"),
                             .block = body.flag("Block")};
  const Demand demand{request, call.account, body.text_or("Host", ""), body.indices("HostNodes")};
  if (demand.nodes.size() > max_host_nodes) {
    base::fail(Errc::limit_exceeded, "HostNodes exceeds the limit of {} nodes", max_host_nodes);
  }
  broker_.acquire(call.request(), demand, answer(call.reply, true));
}

void Actions::attach(const Invocation& call) {
  call.body.allow_only({"RequestId", "Name", "ReadOnly", "Keep"});
  const base::Rights rights = call.body.flag("ReadOnly") ? base::Rights::read : base::Rights::read_write;
  broker_.attach(call.request(), call.account, call.body.text("Name"), rights, call.body.flag("Keep"),
                 answer(call.reply, true));
}

void Actions::describe(const Invocation& call) {
  call.body.allow_only({"Connection"});
  broker_.describe(call.body.identifier("Connection"), answer(call.reply, false));
}

/// Deadlines are not stored, since a restart gives every lease a full term. So this commits nothing.
void Actions::renew(const Invocation& call) {
  call.body.allow_only({"Connections"});
  const std::vector<std::string> ids = call.body.texts("Connections");
  if (ids.size() > max_renewals_per_request) {
    base::fail(Errc::limit_exceeded, "one request renews at most {} leases", max_renewals_per_request);
  }
  std::vector<std::string> ended;
  std::vector<std::string> degraded;
  for (const std::string& id : ids) {
    if (Holding* lease = estate_.granted(id)) {
      estate_.renew(*lease);
      if (estate_.home_of(estate_.chunk_of(*lease)).agent->failed()) degraded.push_back(id);
    } else {
      ended.push_back(id);
    }
  }
  call.reply(json_response(
      {{"TermMilliseconds", estate_.term().count()}, {"Ended", ended}, {"Degraded", degraded}}));
}

void Actions::find(const Invocation& call) {
  call.body.allow_only({"Name"});
  call.reply(json_response(tree_.show(estate_.ledger().named(call.body.text("Name")))));
}

void Actions::list_pools(const Invocation& call) {
  call.reply(listing(estate_.homes(), call.body, [&](const Home& home) { return tree_.get(home.domain); }));
}

void Actions::list_chunks(const Invocation& call) {
  call.reply(listing(estate_.ledger().chunks(), call.body, [&](const Chunk& chunk) {
    return chunk.state == Chunk::State::live ? tree_.show(chunk) : Json();
  }));
}

Broker::Done Actions::answer(const Reply& reply, bool creates) const {
  return [this, reply, creates](const Broker::Outcome& outcome) {
    if (outcome.error) return reply(response_to(outcome.error));
    Json connection = tree_.show(*outcome.lease);
    connection["Oem"]["Weft"]["Descriptor"] = outcome.descriptor;
    reply(creates ? created_response(connection) : json_response(connection));
  };
}

}  // namespace weft::control
