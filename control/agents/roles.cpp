// An agent's part in mirrors and moves: which of its chunks lead, and which follow.
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "control/agents/pool_agent.hpp"
#include "control/redfish/protocol.hpp"

namespace weft::control {
namespace {

base::Leadership leadership_in(const Fields& body) {
  const std::string ordering = body.text("Ordering");
  base::Leadership terms{.epoch = body.number("Epoch"),
                         .ordering = ordering == "Mirrored" ? base::Ordering::mirrored
                                     : ordering == "Moving" ? base::Ordering::moving
                                                            : base::Ordering::none,
                         .handed_over = body.flag("HandedOver")};
  for (const Fields& follower : body.objects("Followers")) {
    terms.followers.push_back({.id = follower.identifier("Id"), .whole = follower.flag("Whole")});
    if (follower.has("Descriptor"))
      terms.followers.back().intake = base::parse_descriptor(follower.text("Descriptor"));
  }
  return terms;
}

}  // namespace

Json PoolAgent::poll() {
  using enum base::FeedReport::State;
  Json feeds = Json::array();
  for (const auto& [follower, state, copied_bytes] : source_.feeds()) {
    feeds.push_back({{"Id", follower},
                     {"State", state == whole    ? "Whole"
                               : state == broken ? "Broken"
                                                 : "Copying"},
                     {"CopiedBytes", copied_bytes}});
  }
  return {{"SetAside", ended_}, {"Feeds", std::move(feeds)}};
}

void PoolAgent::change_role(const std::string& id, const std::string& action, const Request& request,
                            const Reply& reply) {
  if (action != "Weft.Follow" && action != "Weft.Lead") refuse_missing(path_of(request));
  check_method(request, "POST");
  const Json json = body_of(request);
  const Fields body(json);
  check_generation(body);
  const Chunk& chunk = chunks_.at(id);
  if (!chunk.memory || ended_.contains(id)) base::fail(Errc::not_found, "the region has been released");
  if (chunk.changing)
    base::fail(Errc::stale_epoch, "an order that the service has given up is still running");
  action == "Weft.Follow" ? follow(id, reply) : lead(id, body, reply);
}

/// Its connections end, since the service tells only a region's primary of the leases that end.
void PoolAgent::follow(const std::string& id, const Reply& reply) {
  chunks_.at(id).changing = true;
  const auto intake = std::make_shared<base::Descriptor>();
  loop_.offload([this, intake, memory = chunks_.at(id).memory.value()] { *intake = source_.follow(memory); },
                [this, id, intake, reply](const std::exception_ptr& error) {
                  const auto chunk = chunks_.find(id);
                  if (chunk != chunks_.end()) chunk->second.changing = false;
                  reply(error ? response_to(error) : json_response({{"Descriptor", base::to_text(*intake)}}));
                  if (error || chunk == chunks_.end()) return;
                  chunk->second.follows = true;
                  std::vector<base::Token> tokens;
                  for (const std::string& connection : std::exchange(chunk->second.connections, {}))
                    tokens.push_back(connections_.extract(connection).mapped().descriptor.token);
                  loop_.offload(
                      [this, tokens] {
                        for (const base::Token& token : tokens) source_.revoke(token);
                      },
                      [](const std::exception_ptr&) {});
                });
}

void PoolAgent::lead(const std::string& id, const Fields& body, const Reply& reply) {
  Chunk& chunk = chunks_.at(id);
  const base::Leadership terms = leadership_in(body);
  std::optional<base::Label> label;
  if (body.has("Name") && !chunk.label)
    label = {id, body.text("Name"), body.text("Tenant"), body.text("Request"), chunk.size_bytes};
  chunk.changing = true;
  loop_.offload(
      [this, terms, label, memory = chunk.memory.value()] {
        if (label) source_.keep(memory, *label);
        source_.lead(memory, terms);
      },
      [this, id, label, reply](const std::exception_ptr& error) {
        if (const auto found = chunks_.find(id); found != chunks_.end()) {
          found->second.changing = false;
          found->second.follows &= error != nullptr;
          if (label && !error) found->second.label = label;
        }
        reply(error ? response_to(error) : Response{204});
      });
}

}  // namespace weft::control
