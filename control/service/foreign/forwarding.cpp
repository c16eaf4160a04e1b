#include "control/service/foreign/forwarding.hpp"

#include "base/error.hpp"
#include "base/secret.hpp"
#include "control/service/foreign/lenient.hpp"
#include "control/service/foreign/shapes.hpp"
#include "control/service/web/patch.hpp"

namespace weft::control {
namespace {

constexpr Need site_operator{configure_components, true};

[[noreturn]] void refuse_for(const Answer& answer) {
  const bool refused = answer.status >= 400 && answer.status < 500;
  refuse(refusal(refused ? (answer.status == 409 ? 409 : 400) : 502, "OperationFailed",
                 refused ? Errc::invalid_argument : Errc::service_unavailable,
                 fmt::format("the agent has {}: {}", refused ? "refused that" : "not said that it is done",
                             reason_of(answer))));
}

/// Without what the service itself has put in a resource that a client sends back.
Json stripped(Json body) {
  body.erase("@odata.etag");
  if (body.contains("Oem") && body["Oem"].is_object()) {
    body["Oem"].erase("Weft");
    body["Oem"].erase("Sunfish_RM");
    if (body["Oem"].empty()) body.erase("Oem");
  }
  return body;
}

}  // namespace

Forwarding::Forwarding(Atlas& atlas, Works& works, Aggregation& aggregation, Tasks& tasks, Router& router)
    : atlas_(atlas), works_(works), aggregation_(aggregation), tasks_(tasks) {
  const auto is_resource = [this](const Look& look) {
    return foreign_owner(look.path) != nullptr && atlas_.member_type(look.path).empty();
  };
  for (const std::string& top : top_collections()) {
    const std::string below = uri::child(top, "**");
    router.add({"POST", below, site_operator, std::bind_front(&Forwarding::act, this),
                [this](const Look& look) { return !action_target(look.path).empty(); }});
    router.add(
        {"POST", below, site_operator, std::bind_front(&Forwarding::create, this), [this](const Look& look) {
           return foreign_owner(uri::parent(look.path)) != nullptr && !atlas_.member_type(look.path).empty();
         }});
    router.add({"PATCH", below, site_operator, std::bind_front(&Forwarding::change, this), is_resource});
    router.add({"DELETE", below, site_operator, std::bind_front(&Forwarding::remove, this),
                [=](const Look& look) { return is_resource(look) && uri::parent(look.path) != top; }});
  }
}

const Source* Forwarding::foreign_owner(const std::string& path) const {
  const Source* const source = atlas_.owner(path);
  return source != nullptr && source->foreign() ? source : nullptr;
}

const Source& Forwarding::living_owner(const std::string& path) const {
  const Source& source = *foreign_owner(path);
  if (!source.agent->up())
    base::fail(Errc::service_unavailable, "the agent of {} does not answer; start it again", path);
  return source;
}

std::string Forwarding::action_target(const std::string& path) const {
  const std::string resource = uri::parent(uri::parent(path));
  const Source* const source = uri::parent(path).ends_with("/Actions") ? foreign_owner(resource) : nullptr;
  if (source == nullptr) return {};
  const std::string target =
      lenient::link(lenient::at(atlas_.read(resource), "/Actions/#" + uri::last_segment(path) + "/target"));
  return is_agents_path(Atlas::theirs(*source, target)) ? Atlas::theirs(*source, target) : "";
}

void Forwarding::create(const Visit& visit) {
  Json body = stripped(visit.body());
  const Fields given(body);
  const std::string path =
      uri::child(visit.path, given.has("Id") ? given.identifier("Id") : uuid_of(base::random_hex(16)));
  if (atlas_.owner(path) != nullptr || uri::last_segment(path).starts_with(works_.prefix())) {
    throw Complaint(Errc::name_taken,
                    fmt::format("{} exists, or is the service's to make; choose another Id", path),
                    "ResourceAlreadyExists", {atlas_.member_type(visit.path), "Id", uri::last_segment(path)});
  }
  for (const std::string& schema : shaped_namespaces()) {
    if (!given.has("@odata.type") && schema.starts_with(atlas_.member_type(visit.path) + '.'))
      body["@odata.type"] = resource(path, schema, "").at("@odata.type");
  }
  const std::string id = living_owner(uri::parent(visit.path)).id;
  const Reply reply = tasks_.allow(visit, "Create " + path);
  attempt(reply, [&] {
    works_.create(path, body, {.notes = {{"Forwarded", given.has("Id") ? "ClientsId" : "OwnId"}}},
                  [this, id, path, reply](const std::exception_ptr& error, const Json& made) {
                    attempt(reply, [&] {
                      if (error) std::rethrow_exception(error);
                      try {
                        aggregation_.put(id, lenient::link(made), made);
                      } catch (const Error&) {
                        works_.doom(path);
                        throw;
                      }
                      works_.forget(path);
                      reply(creation(atlas_.view(Atlas::ours(*atlas_.find(id), lenient::link(made))).body));
                    });
                  });
  });
}

void Forwarding::change(const Visit& visit) {
  const Source& source = living_owner(visit.path);
  const std::string theirs = Atlas::theirs(source, visit.path);
  Json changes = works_.for_source(source, stripped(visit.body()));
  for (const char* fixed : {"@odata.id", "@odata.type", "Id"}) changes.erase(fixed);
  if (changes.empty()) throw Complaint(Errc::invalid_argument, "the body changes nothing", "NoOperation");

  const Peer peer = works_.peer(source);
  const Peer::Place place{theirs, Peer::manager_of(source.resources.at(theirs))};
  const Reply reply = tasks_.allow(visit, "Change " + visit.path);
  peer.patch(theirs, source.resources.at(theirs), changes,
             [=, this, id = source.id, path = visit.path](const Answer& answer) {
               // It may have been applied in part, or in spite of the answer.
               peer.probe(place, [=, this](Peer::Presence presence, const Json& now) {
                 attempt(reply, [&] {
                   const Json& said = lenient::body(answer);
                   const Json& fresh = presence == Peer::Presence::present ? now : said;
                   if (fresh.contains("@odata.type")) aggregation_.put(id, theirs, fresh);
                   if (!answer.ok()) refuse_for(answer);
                   reply(json_response(tagged(atlas_.view(path).body)));
                 });
               });
             });
}

void Forwarding::remove(const Visit& visit) {
  const Source& source = living_owner(visit.path);
  const std::string theirs = Atlas::theirs(source, visit.path);
  for (const auto& [path, work] : works_.all()) {
    if (uri::within(path, visit.path))
      base::fail(Errc::busy, "{} has leased resources below it; release those first", visit.path);
  }
  const Reply reply = tasks_.allow(visit, "Delete " + visit.path);
  works_.peer(source).erase({theirs, Peer::manager_of(source.resources.at(theirs))},
                            [=, this, id = source.id](Peer::Presence presence, const Json&) {
                              attempt(reply, [&] {
                                if (presence == Peer::Presence::present)
                                  base::fail(Errc::busy, "the agent has not deleted it; its log may say why");
                                if (presence == Peer::Presence::unknown)
                                  base::fail(Errc::service_unavailable,
                                             "the agent has not said that it is deleted; try again");
                                aggregation_.drop(id, theirs);
                                reply({204});
                              });
                            });
}

void Forwarding::act(const Visit& visit) {
  const std::string resource = uri::parent(uri::parent(visit.path));
  const Source& source = living_owner(resource);
  const Json parameters = works_.for_source(source, visit.body());
  const Reply reply = tasks_.allow(visit, uri::last_segment(visit.path));
  works_.peer(source).send(
      "POST", action_target(visit.path), parameters,
      [this, reply, id = source.id, theirs = Atlas::theirs(source, resource)](const Answer& answer) {
        attempt(reply, [&] {
          if (!answer.ok()) refuse_for(answer);
          aggregation_.reread(id, theirs, [reply](const std::exception_ptr&) { reply({204}); });
        });
      });
}

}  // namespace weft::control
