#include "control/service/composition/composition.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/service/composition/builder.hpp"

namespace weft::control {
namespace {

Json show_service(const Router& router) {
  Json body = resource(uri::composition, "CompositionService.v1_2_3", "Composition");
  body.update({{"ServiceEnabled", true},
               {"AllowOverprovisioning", false},
               {"AllowZoneAffinity", false},
               {"ReservationDuration", fmt::format("PT{}S", Reservations::duration.count())}});
  for (const char* name : {"ResourceBlocks", "FreePool", "ActivePool", "CompositionReservations"})
    body[name] = link_to(uri::child(uri::composition, name));
  body["Actions"]["#CompositionService.Compose"]["target"] = uri::compose;
  const std::string own = uri::action(uri::composition, "");
  for (const Router::Route& route : router.routes()) {
    if (route.pattern.starts_with(own))
      body["Actions"]["Oem"]["#Weft." + route.pattern.substr(own.size())]["target"] = route.pattern;
  }
  return body;
}

/// A stanza's error, with a message of the Composition registry if it has no other.
Response stanza_refusal(const std::exception_ptr& thrown, const Json& request, std::size_t index) {
  const Json& given = request.at("Manifest").at("Stanzas").at(index).value("StanzaId", Json());
  const std::string id =
      given.is_string() ? given.get<std::string>().substr(0, 64) : std::to_string(index + 1);
  const auto reworded = [&](const Error& error, const std::string& key,
                            const std::vector<std::string>& arguments) {
    return response_to(std::make_exception_ptr(
        Complaint(base::code_of(error), fmt::format("in the stanza {}, {}", base::cited(id), error.what()),
                  key, arguments)));
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const Complaint& complaint) {
    return reworded(complaint, complaint.message, complaint.arguments);
  } catch (const Error& error) {
    if (error.code() == Errc::pool_full)
      return reworded(error, "Composition.1.1.NoResourceMatch", {"ResourceBlock"});
    return reworded(error, "Composition.1.1.UnableToProcessStanzaRequest", {request.at("RequestType"), id});
  }
}

}  // namespace

Composition::Composition(const Workshop& shop, Router& router)
    : shop_(shop), blocks_(shop), reservations_(shop, blocks_, router) {
  router.show(uri::composition, [&router](const Look&) { return show_service(router); });
  router.open_to_jobs();
  for (const auto& [name, state] :
       {std::pair{"ResourceBlocks", ""}, {"FreePool", "Free"}, {"ActivePool", "Active"}}) {
    router.show(uri::child(uri::composition, name), [this, wanted = state](const Look& look) {
      return View(look.path, "ResourceBlockCollection", blocks_.list(look.who, wanted));
    });
  }
  router.show(Blocks::path_of("*"), [this](const Look& look) { return blocks_.show(look.id, look.who); });
  router.add({"POST", uri::compose, {configure_components}, std::bind_front(&Composition::compose, this)});
  add_system_routes(router);
  add_job_routes(router);
}

void Composition::add_system_routes(Router& router) {
  const std::string member = uri::child(uri::systems, "*");
  const auto composed = std::bind_front(&Composition::is_system, this);
  router.show(uri::systems, [this](const Look& look) {
    View view = collection_of(look, "ComputerSystemCollection", blocks_.assemblies(),
                              [&](const Assembly& one) { return look.who.sees(one.tenant); });
    for (std::string& host : blocks_.hosts()) view.members->push_back(std::move(host));
    return view;
  });
  router.add({.method = "GET", .pattern = member, .applies = composed, .show = [this](const Look& look) {
                return blocks_.show_system(look.id, blocks_.assemblies().at(look.id));
              }});
  router.add(
      {"DELETE",
       member,
       {configure_components},
       [this](const Visit& visit) { decompose(visit.id, shop_.tasks.allow(visit, "Change " + visit.path)); },
       composed});
  router.open_to_jobs();
  for (const bool add : {true, false}) {
    router.add({"POST",
                fmt::format("{}/Actions/ComputerSystem.{}ResourceBlock", member, add ? "Add" : "Remove"),
                {configure_components},
                [this, add](const Visit& visit) {
                  const Json json = visit.body();
                  Fields(json).allow_only({"ResourceBlock"});
                  change_system(visit.id, shop_.tasks.allow(visit, "Change " + visit.path),
                                [add, id = visit.id, block = Fields(json).link("ResourceBlock")](
                                    Planner& planner) { return planner.resize(id, block, add); });
                },
                composed});
  }
}

bool Composition::is_system(const Look& look) const {
  const auto found = blocks_.assemblies().find(look.id);
  return found != blocks_.assemblies().end() && look.who.sees(found->second.tenant) &&
         (look.who.job.empty() || look.who.job == found->second.name);
}

void Composition::load(Store& store) {
  blocks_.load(store);
  reservations_.load(store);
}

bool Composition::serves(const std::string& tenant) const {
  const auto has = [&](const auto& entries) {
    return std::any_of(entries.begin(), entries.end(),
                       [&](const auto& entry) { return entry.second.tenant == tenant; });
  };
  return turns_.contains(tenant) || has(blocks_.assemblies()) || has(reservations_.all());
}

void Composition::compose(const Visit& visit) {
  Json request = visit.body();
  if (!visit.who.meets({configure_manager}) && !is_only_a_job(request)) refuse_privilege({configure_manager});
  const Fields body(request);
  body.allow_only({"RequestFormat", "RequestType", "Manifest", "ReservationId"});
  if (body.text("RequestFormat") != "Manifest") refuse_value("RequestFormat", "Manifest");
  const std::string type = body.text("RequestType");
  if (type != "Apply" && type != "Preview" && type != "PreviewReserve")
    refuse_value("RequestType", "Preview, PreviewReserve or Apply");
  if (type != "Apply" && body.has("ReservationId")) refuse_value("ReservationId", "given only to Apply");
  const Fields manifest = body.object_or_empty("Manifest");
  if (const std::string expand = manifest.text_or("Expand", "None");
      expand != "None" && expand != "All" && expand != "Relevant")
    refuse_value("Expand", "None, All or Relevant");
  if (!body.has("ReservationId")) body.object("Manifest");

  in_turn(visit.who.tenant, shop_.tasks.allow(visit, type + " a manifest"),
          [=, this, who = visit.who](const Reply& reply) {
            type == "Apply" ? apply(who, request, reply)
                            : reply(json_response(preview(who, request, type == "PreviewReserve")));
          });
}

/// A preview tells of every stanza that would fail, and so is no refusal itself.
Json Composition::preview(const Principal& who, const Json& request, bool reserve) {
  const std::string& tenant = who.tenant;
  const std::string text = to_text(request.at("Manifest"));
  if (reserve) reservations_.check_room(tenant, text);
  const Plan plan = Planner(shop_, blocks_, tenant).read(Fields(request).object("Manifest"), who.account);
  if (reserve) check(plan, request);
  Json answer = with_responses(request, plan);
  reserve ? void(answer["ReservationId"] = reservations_.add(text, plan)) : discard(plan);
  return answer;
}

void Composition::apply(const Principal& who, Json request, const Reply& reply) {
  const std::string& tenant = who.tenant;
  const std::string reservation = Fields(request).text_or("ReservationId", "");
  const Loop::Task restore = [=, this] {
    if (reservations_.all().contains(reservation)) reservations_.restore(reservation);
  };
  std::map<std::string, std::string> pools;
  if (Fields(request).has("ReservationId")) {
    const Reservation& reserved = reservations_.redeem(reservation, tenant);
    if (!Fields(request).has("Manifest")) request["Manifest"] = Json::parse(reserved.manifest);
    for (const Reservation::Region& region : reserved.regions) pools[region.name] = region.pool;
  }
  Plan plan;
  try {
    plan = Planner(shop_, blocks_, tenant, pools).read(Fields(request).object("Manifest"), who.account);
    check(plan, request);
  } catch (...) {
    restore();
    throw;
  }
  build(
      shop_, blocks_, std::move(plan),
      [=, this] {
        if (!reservation.empty()) reservations_.end(reservation);
      },
      [=, this](const std::exception_ptr& error, const Plan& built) {
        if (error) restore();
        attempt(reply,
                [&] { reply(error ? response_to(error) : json_response(with_responses(request, built))); });
      });
}

void Composition::decompose(const std::string& id, const Reply& reply) {
  const Json stanza = {{"StanzaType", "DecomposeSystem"}, {"Request", link_to(uri::child(uri::systems, id))}};
  change_system(id, reply, [manifest = Json({{"Stanzas", Json::array({stanza})}})](Planner& planner) {
    return planner.read(Fields(manifest));
  });
}

void Composition::change_system(const std::string& id, const Reply& told,
                                const std::function<Plan(Planner&)>& plan_it) {
  const std::string tenant = blocks_.assemblies().at(id).tenant;
  in_turn(tenant, told, [=, this](const Reply& reply) {
    Planner planner(shop_, blocks_, tenant);
    Plan plan = plan_it(planner);
    if (plan.steps.front().error) std::rethrow_exception(plan.steps.front().error);
    build(
        shop_, blocks_, std::move(plan), [] {},
        [reply](const std::exception_ptr& error, const Plan&) {
          reply(error ? response_to(error) : Response{204});
        });
  });
}

void Composition::in_turn(const std::string& tenant, const Reply& reply, const Change& change) {
  std::deque<Loop::Task>& turns = turns_[tenant];
  if (turns.size() > max_waiting)
    return reply(refusal(503, "ServiceTemporarilyUnavailable", Errc::service_unavailable,
                         fmt::format("{} of this tenant's manifests wait already; try again", max_waiting),
                         {"1"}));
  const Reply then_next = [=, this](const Response& response) {
    reply(response);
    shop_.loop.post([=, this] { start_next(tenant); });
  };
  turns.emplace_back([=] { attempt(then_next, [&] { change(then_next); }); });
  if (turns.size() == 1) turns.front()();
}

void Composition::start_next(const std::string& tenant) {
  std::deque<Loop::Task>& turns = turns_.at(tenant);
  turns.pop_front();
  turns.empty() ? void(turns_.erase(tenant)) : turns.front()();
}

void Composition::check(const Plan& plan, const Json& request) {
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    if (!plan.steps[index].error) continue;
    discard(plan);
    refuse(stanza_refusal(plan.steps[index].error, request, index));
  }
  const auto owned = std::count_if(blocks_.assemblies().begin(), blocks_.assemblies().end(),
                                   [&](const auto& entry) { return entry.second.tenant == plan.tenant; });
  const auto fresh = std::count_if(plan.systems.begin(), plan.systems.end(), [&](const auto& entry) {
    return !blocks_.assemblies().contains(entry.first);
  });
  if (static_cast<std::size_t>(owned + fresh) <= max_systems_of_tenant) return;
  discard(plan);
  throw Complaint(Errc::names_full,
                  fmt::format("a tenant has at most {} systems; decompose one", max_systems_of_tenant),
                  "CreateLimitReachedForResource");
}

void Composition::discard(const Plan& plan) {
  for (const std::string& chunk : plan.made) shop_.estate.ledger().forget(chunk);
}

Json Composition::with_responses(Json request, const Plan& plan) const {
  const auto response_of = [&](const Plan::Step& step) {
    if (!step.gone.is_null()) return step.gone;
    if (plan.systems.contains(step.subject))
      return blocks_.show_system(step.subject, plan.systems.at(step.subject).value());
    if (blocks_.assemblies().contains(step.subject))
      return blocks_.show_system(step.subject, blocks_.assemblies().at(step.subject));
    return blocks_.show(step.subject, {.tenant = plan.tenant});
  };
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    const Plan::Step& step = plan.steps[index];
    Json response =
        step.error ? parse_object(stanza_refusal(step.error, request, index).body) : response_of(step);
    if (!step.error) response["Oem"]["Weft"]["Change"] = step.change;
    if (const Chunk* const region = blocks_.region(step.subject);
        region != nullptr && plan.grants.contains(region->id))
      response["Oem"]["Weft"]["Grants"] = json_of(plan.grants.at(region->id));
    request["Manifest"]["Stanzas"][index]["Response"] = std::move(response);
  }
  return request;
}

}  // namespace weft::control
