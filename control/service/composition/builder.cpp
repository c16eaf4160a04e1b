#include "control/service/composition/builder.hpp"

#include "base/error.hpp"
#include "control/redfish/countdown.hpp"

namespace weft::control {
namespace {

struct Build : std::enable_shared_from_this<Build> {
  Build(const Workshop& workshop, Blocks& all, Plan what)
      : shop(workshop), blocks(all), plan(std::move(what)) {}

  Workshop shop;
  Blocks& blocks;
  Plan plan;
  Loop::Task with_commit;
  std::function<void(const std::exception_ptr&, const Plan&)> done;
  std::exception_ptr error;

  Ledger& ledger() { return shop.estate.ledger(); }

  void make() {
    for (const std::string& block : plan.claimed) blocks.claims[block] = {plan.tenant, ""};
    const Countdown countdown([self = shared_from_this()] { self->conclude(); });
    try {
      for (const std::string& id : plan.made) shop.estate.venture(*ledger().find(id));
      shop.journal.commit();
      for (const std::string& id : plan.made) make_chunk(*ledger().find(id), countdown.hold());
      for (const auto& [path, zone] : plan.zones) make_zone(path, zone, countdown.hold());
    } catch (const Error&) {
      error = std::current_exception();
    }
    countdown.await();
  }

  void make_chunk(const Chunk& chunk, const Loop::Task& next) {
    shop.estate.order(chunk, shop.estate.chunk_call(chunk, ""),
                      [this, next, pool = chunk.pool](const Answer& answer) {
                        if (!answer.ok() && !error) error = std::make_exception_ptr(refusal_of(pool, answer));
                        next();
                      });
  }

  /// After a pool has failed to wake, the same manifest may get another.
  Error refusal_of(const std::string& pool, const Answer& answer) {
    const Error refusal = error_of(answer, "the agent of " + pool);
    const auto found = ledger().pools().find(pool);
    const bool passing = found != ledger().pools().end() && found->second.failed_to_wake;
    return passing ? Error(Errc::service_unavailable, refusal.what()) : refusal;
  }

  void make_zone(const std::string& path, const Plan::Zone& zone, const Loop::Task& next) {
    const Works::Made made = [this, next](const std::exception_ptr& failure, const Json&) {
      if (!error) error = failure;
      next();
    };
    try {
      shop.works.create(path, zone.body, {.notes = {{"Device", zone.device}}}, made);
    } catch (const Error&) {
      made(std::current_exception(), {});
    }
  }

  /// An agent may have restarted, or a tenant been removed, while the others worked.
  void check_still_there() {
    const auto is_there = [&](const std::string& id) {
      return blocks.region(Blocks::of_region(id)) != nullptr;
    };
    if (!std::all_of(plan.made.begin(), plan.made.end(), is_there))
      base::fail(Errc::service_unavailable,
                 "an agent has lost a new region before the manifest was whole; apply it again");
    for (const auto& [chunk, grants] : plan.grants) {
      for (const auto& [tenant, rights] : grants) shop.tenants.require(tenant);
    }
  }

  void conclude() {
    try {
      if (!error) check_still_there();
    } catch (const Error&) {
      error = std::current_exception();
    }
    for (const std::string& block : plan.claimed) blocks.claims.erase(block);
    const Countdown countdown([self = shared_from_this()] { self->done(self->error, self->plan); });
    error ? undo(countdown) : commit(countdown);
    countdown.await();
  }

  void undo(const Countdown& countdown) {
    for (const std::string& id : plan.made) {
      if (Chunk* const chunk = ledger().find(id)) shop.estate.end(*chunk, ending::released, countdown.hold());
    }
    for (const auto& [path, zone] : plan.zones) doom(path, countdown);
  }

  void commit(const Countdown& countdown) {
    for (const std::string& id : plan.made) shop.estate.establish(*ledger().find(id));
    for (const auto& [id, grants] : plan.grants) {
      if (Chunk* const chunk = blocks.region(Blocks::of_region(id)))
        shop.estate.share(*chunk, grants, countdown.hold());
    }
    for (const auto& [id, system] : plan.systems) {
      if (const auto before = blocks.assemblies().find(id); before != blocks.assemblies().end()) {
        for (const auto& [block, zone] : before->second.devices) {
          if (!system || !system->has(block)) doom(zone, countdown);
        }
        if (before->second.job.keeps_scratch) disconnect_job(before->second, countdown);
      }
      blocks.put(id, system);
    }
    for (const std::string& id : plan.released) {
      if (Chunk* const chunk = ledger().find(id)) shop.estate.retire(*chunk, ending::released);
      shop.estate.release_absentee(id);
    }
    with_commit();
    erase_released(countdown.hold());
    if (!plan.systems.empty()) blocks.settle_hosts(countdown.hold());
  }

  /// From what outlasts it.
  void disconnect_job(const Assembly& system, const Countdown& countdown) {
    const std::string prefix = Principal{.tenant = system.tenant, .job = system.name}.request_prefix();
    for (const std::string& id : system.regions) {
      const Chunk* const chunk = ledger().find(id);
      if (chunk == nullptr) continue;
      for (const std::string& lease : std::set(chunk->leases)) {
        if (Holding& held = *shop.estate.leases().find(lease); held.request.starts_with(prefix))
          shop.estate.end(held, ending::released, countdown.hold());
      }
    }
  }

  /// If the commit fails, all of it waits for the next. Only then may a released region's data go.
  void erase_released(const Loop::Task& next) {
    const Countdown countdown(next);
    try {
      shop.journal.commit();
      for (const std::string& id : plan.released) {
        if (Chunk* const chunk = ledger().find(id))
          shop.estate.end(*chunk, ending::released, countdown.hold());
      }
    } catch (const Error&) {
      error = std::current_exception();
      shop.loop.after(agent_check_period, [self = shared_from_this()] { self->erase_released([] {}); });
    }
    countdown.await();
  }

  void doom(const std::string& zone, const Countdown& countdown) {
    shop.works.doom(zone, [next = countdown.hold()](bool) { next(); });
  }
};

}  // namespace

void build(const Workshop& shop, Blocks& blocks, Plan plan, const Loop::Task& with_commit,
           const std::function<void(const std::exception_ptr&, const Plan&)>& done) {
  const auto state = std::make_shared<Build>(shop, blocks, std::move(plan));
  state->with_commit = with_commit;
  state->done = done;
  state->make();
}

}  // namespace weft::control
