// The life of a job's system: its token, its renewal and its expiry.
#include "base/log.hpp"
#include "base/secret.hpp"
#include "control/service/composition/composition.hpp"
#include "control/service/foreign/lenient.hpp"

namespace weft::control {

/// Whoever may lease may compose that, since it takes nothing that a lease could not.
bool Composition::is_only_a_job(const Json& request) {
  const Json& stanzas = lenient::at(request, "/Manifest/Stanzas");
  return lenient::at(request, "/RequestType") == "Apply" && !request.contains("ReservationId") &&
         stanzas.is_array() && stanzas.size() == 1 &&
         lenient::at(stanzas[0], "/StanzaType") == "ComposeSystem" &&
         lenient::at(stanzas[0], "/Request/Oem/Weft/Job").is_object();
}

Principal Composition::job_with(const std::string& token, const Accounts& accounts) const {
  const std::string id = blocks_.job_with(base::Token::derived_from(token).hex());
  if (id.empty()) return {};
  const Assembly& system = blocks_.assemblies().at(id);
  const Principal owner = accounts.principal(system.job.account);
  if (owner.tenant != system.tenant || !owner.meets({configure_components})) return {};
  return {.account = owner.account,
          .tenant = owner.tenant,
          .privileges = login | configure_components,
          .job = system.name};
}

void Composition::add_job_routes(Router& router) {
  router.add(
      {.method = "POST",
       .pattern = uri::action(uri::child(uri::systems, "*"), "RenewJob"),
       .need = {configure_components},
       .handle = std::bind_front(&Composition::renew_job, this),
       .applies =
           [this](const Look& look) { return is_system(look) && blocks_.assemblies().at(look.id).job; },
       .effect = Router::Route::Effect::reads});
  router.open_to_jobs();
}

void Composition::renew_job(const Visit& visit) {
  const Json json = visit.body();
  const Fields body(json);
  body.allow_only({"KeepScratch"});
  job_deadlines_[blocks_.assemblies().at(visit.id).job.token_digest] =
      shop_.estate.now() + shop_.estate.term();
  if (body.has("KeepScratch")) {
    Assembly system = blocks_.assemblies().at(visit.id);
    system.job.keeps_scratch = body.flag("KeepScratch");
    blocks_.put(visit.id, system);
    shop_.journal.commit();
  }
  visit.reply(json_response({{"TermMilliseconds", shop_.estate.term().count()}}));
}

/// As with leases, no deadline is stored, and a restart gives each job a full term.
void Composition::expire_jobs() {
  std::erase_if(job_deadlines_, [&](const auto& entry) { return blocks_.job_with(entry.first).empty(); });
  const AwakeClock::Duration now = shop_.estate.now();
  std::vector<std::string> expired;
  for (const auto& [id, system] : blocks_.assemblies()) {
    if (system.job &&
        job_deadlines_.try_emplace(system.job.token_digest, now + shop_.estate.term()).first->second <= now)
      expired.push_back(id);
  }
  for (const std::string& id : expired) {
    const Assembly& system = blocks_.assemblies().at(id);
    base::log(base::LogLevel::info, "the job {} has expired", system.name);
    job_deadlines_[system.job.token_digest] = AwakeClock::Duration::max();
    decompose(id, [this, digest = system.job.token_digest](const Response&) { job_deadlines_[digest] = {}; });
  }
}

}  // namespace weft::control
