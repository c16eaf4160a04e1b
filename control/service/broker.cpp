#include "control/service/broker.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::control {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace {

constexpr auto postponement = 10ms;
constexpr unsigned max_setbacks = 4;
constexpr std::uint64_t max_leases_of_tenant = 1U << 18;
constexpr std::ptrdiff_t max_kept_leases = 1024;
constexpr std::uint64_t max_unmapped_bytes = 64U << 10;

}  // namespace

struct Broker::Order {
  Step first = nullptr;
  Done done{};
  Holding wanted{};
  Demand demand{};        ///< for `place`; `join` has only its initiators
  std::string subject{};  ///< a name for `join`, a lease for `recall`
  Clock::time_point patience_ends = Clock::now() + set_aside_patience;
  unsigned setbacks = 0;          ///< how often an agent has failed under it
  std::exception_ptr shortage{};  ///< why the last pool could not commit the memory

  template <class Work>
  void attempt(const Work& work) const {
    try {
      work();
    } catch (...) {
      done({std::current_exception()});
    }
  }
};

void Broker::acquire(const Holding& wanted, const Demand& demand, const Done& done) {
  if (!is_new(wanted.request, done)) return;
  start(std::make_shared<Order>(Order{&Broker::place, tell_all(wanted.request), wanted, demand}));
}

void Broker::attach(const Holding& wanted, const std::string& name,
                    const std::vector<std::string>& initiators, const Done& done) {
  if (!is_new(wanted.request, done)) return;
  start(std::make_shared<Order>(
      Order{&Broker::join, tell_all(wanted.request), wanted, {.initiators = initiators}, name}));
}

void Broker::describe(const std::string& lease, const Done& done) {
  start(std::make_shared<Order>(Order{.first = &Broker::recall, .done = done, .subject = lease}));
}

bool Broker::is_new(const std::string& request, const Done& done) {
  if (Holding* lease = estate_.leases().find_request(request); lease != nullptr && lease->deadline) {
    estate_.renew(*lease);
    describe(lease->id, done);
    return false;
  }
  std::vector<Done>& waiters = under_way_[request];
  waiters.push_back(done);
  return waiters.size() == 1;
}

Broker::Done Broker::tell_all(const std::string& request) {
  return [this, request](const Outcome& outcome) {
    const auto waiters = under_way_.extract(request);
    if (!waiters) return;
    for (const Done& done : waiters.mapped()) done(outcome);
  };
}

void Broker::start(const std::shared_ptr<Order>& order) {
  order->attempt([&] { (this->*order->first)(order); });
}

void Broker::place(const std::shared_ptr<Order>& order) {
  Chunk* chunk = made_by(*order);
  if (chunk != nullptr) {
    order->subject = chunk->name;
    return join(order);
  }
  try {
    chunk = &estate_.ledger().reserve(order->demand);
    if (chunk->copies > 1) check_second_pool(*chunk);
  } catch (const Error& error) {
    if (estate_.ledger().worth_waiting(order->demand, base::code_of(error)) && postpone(order)) return;
    if (order->shortage) std::rethrow_exception(order->shortage);
    throw;
  }
  // Nobody can attach to it, and its one holder will not map it, so it needs no file of its own.
  const bool unmapped = chunk->name.empty() && chunk->size_bytes <= max_unmapped_bytes &&
                        (order->demand.unmapped || !estate_.pool_of(*chunk).is_local_to(order->demand));
  estate_.order(*chunk, estate_.chunk_call(*chunk, order->wanted.request, unmapped),
                [this, order, id = chunk->id](const Answer& answer) {
                  order->attempt([&] { created(order, id, answer); });
                });
}

void Broker::created(const std::shared_ptr<Order>& order, const std::string& chunk_id, const Answer& answer) {
  Chunk* chunk = estate_.ledger().find(chunk_id);
  if (chunk == nullptr) return start_again(order);
  if (answer.ok() && chunk->copies > 1) {
    return warden_.establish(*chunk, [this, order, chunk_id](const std::exception_ptr& error) {
      order->attempt([&] { mirrored(order, chunk_id, error); });
    });
  }
  if (answer.ok()) return connect(order, estate_.add_lease(*chunk, order->wanted));
  if (answer.failure != Answer::Failure::none) {
    estate_.end(*chunk, ending::lost);
    return start_again(order);
  }
  const std::string pool = chunk->pool;
  estate_.ledger().forget(chunk_id);
  const Error refusal = error_of(answer, "the agent of " + pool);
  if (base::code_of(refusal) != Errc::out_of_memory) throw Error(refusal);
  order->shortage = std::make_exception_ptr(refusal);
  order->demand.tried.insert(pool);
  place(order);
}

/// Before any memory is committed.
void Broker::check_second_pool(const Chunk& chunk) {
  try {
    compose(estate_.ledger().pools(), estate_.demand_for_copy(chunk));
  } catch (const Error& error) {
    estate_.ledger().forget(std::string(chunk.id));
    base::fail(base::code_of(error), "the mirror's second copy has no place: {}", error.what());
  }
}

void Broker::mirrored(const std::shared_ptr<Order>& order, const std::string& chunk_id,
                      const std::exception_ptr& error) {
  Chunk* const chunk = estate_.ledger().find(chunk_id);
  if (!error) return connect(order, estate_.add_lease(*chunk, order->wanted));
  if (chunk != nullptr) estate_.end(*chunk, ending::lost);
  try {
    std::rethrow_exception(error);
  } catch (const Error& cause) {
    if (base::code_of(cause) != Errc::peer_lost) throw;
  }
  start_again(order);
}

void Broker::join(const std::shared_ptr<Order>& order) {
  Chunk* chunk = nullptr;
  try {
    chunk = &estate_.ledger().named(order->wanted.tenant(), order->subject);
  } catch (const Error& error) {
    if (base::code_of(error) == Errc::service_unavailable && postpone(order)) return;
    throw;
  }
  if (!chunk->allows(order->wanted.tenant(), order->wanted.rights))
    base::fail(Errc::denied,
               "{} is granted for reading only; attach to it read-only, or ask its owner for more",
               base::cited(order->subject));
  if (order->wanted.keep && !estate_.home_of(*chunk).block) {
    base::fail(Errc::invalid_argument, "{} is memory, and only a block region can be attached to a kernel",
               base::cited(chunk->name));
  }
  if (order->wanted.stays && chunk->copies > 1)
    base::fail(
        Errc::no_path,
        "{} is a mirror, which is never mapped; attach to it without a pointer and the mapped transport",
        base::cited(chunk->name));
  check_room(*order, *chunk);
  if (await_agent(order, *chunk) || await_clearing(order, *chunk)) return;
  connect(order, estate_.add_lease(*chunk, order->wanted));
}

/// An attach takes no quota, and a kept one never expires.
void Broker::check_room(const Order& order, const Chunk& chunk) {
  const std::string tenant = order.wanted.tenant();
  if (estate_.activity_of(tenant).leases >= max_leases_of_tenant)
    base::fail(Errc::quota_reached, "the tenant has its limit of {} leases; release some",
               max_leases_of_tenant);
  const auto is_alike = [&](const std::string& id) {
    return estate_.leases().find(id)->keep && estate_.leases().find(id)->tenant() == tenant;
  };
  if (order.wanted.keep &&
      std::count_if(chunk.leases.begin(), chunk.leases.end(), is_alike) >= max_kept_leases)
    base::fail(Errc::quota_reached,
               "the region is attached to its limit of {} kernels; delete one of those Connections",
               max_kept_leases);
}

void Broker::recall(const std::shared_ptr<Order>& order) {
  Holding* lease = estate_.granted(order->subject);
  if (lease == nullptr) base::fail(Errc::lease_ended, "the lease has ended; acquire or attach again");
  if (!await_agent(order, estate_.chunk_of(*lease))) connect(order, *lease);
}

/// Makes the Connection at the agent or, if it is sure to be there, reads it.
void Broker::connect(const std::shared_ptr<Order>& order, Holding& lease) {
  const Chunk& chunk = estate_.chunk_of(lease);
  const auto later = [order, id = lease.id](const auto& step) {
    return [=](const auto&... answer) { order->attempt([&] { step(id, answer...); }); };
  };
  const Answer silence{Answer::Failure::unreachable, 0, "its link is down"};
  if (!estate_.home_of(chunk).agent->up())
    return connected(order, std::string(lease.id), chunk.epoch, silence);
  // A move is called off for a lease that stays.
  if (!chunk.settled || (lease.stays && chunk.ordered)) {
    return warden_.tend(chunk.id, later([this, order](const std::string& id) {
                          Holding* const same = estate_.leases().find(id);
                          same != nullptr ? connect(order, *same) : start_again(order);
                        }));
  }
  // Whichever copy it has given up must never take over, once the holder writes.
  if (chunk.epoch != 1) journal_.commit();
  const Call call = lease.deadline && chunk.epoch == 1
                        ? Call{.path = estate_.path_of(lease)}
                        : estate_.connection_call(lease, order->demand.initiators);
  const std::shared_ptr<AgentLink>& agent = estate_.home_of(chunk).agent;
  agent->order(call, later([this, order, agent, path = estate_.path_of(lease), epoch = chunk.epoch](
                               const std::string& id, const Answer& answer) {
                 // The lease's end may have overtaken this.
                 if (epoch != 1 && answer.ok() && estate_.leases().find(id) == nullptr)
                   agent->order({"DELETE", path}, [](const Answer&) {});
                 connected(order, id, epoch, answer);
               }));
}

void Broker::connected(const std::shared_ptr<Order>& order, const std::string& lease_id, std::uint64_t epoch,
                       const Answer& answer) {
  Holding* lease = estate_.leases().find(lease_id);
  if (lease == nullptr) return start_again(order);
  if (estate_.chunk_of(*lease).epoch != epoch) return connect(order, *lease);
  const bool fresh = !lease->deadline;
  if (answer.failure != Answer::Failure::none) {
    if (fresh) estate_.end(*lease, ending::lost);
    return start_again(order);
  }
  Chunk& chunk = estate_.chunk_of(*lease);
  const bool first = chunk.state == Chunk::State::pending;
  std::string descriptor;
  try {
    if (!answer.ok()) throw error_of(answer, "the agent of " + chunk.pool);
    descriptor = Fields(parse_object(answer.body)).oem().text("Descriptor");
    if (fresh) estate_.grant(*lease);
    journal_.commit();
  } catch (...) {
    if (first) {
      estate_.end(chunk, ending::lost);
    } else if (fresh) {
      estate_.end(*lease, ending::lost);
    }
    throw;
  }
  order->done({nullptr, lease, std::move(descriptor)});
}

Chunk* Broker::made_by(const Order& order) {
  Chunk* const chunk = estate_.ledger().find_name(order.demand.tenant, order.demand.request.name);
  return chunk != nullptr && chunk->request == order.wanted.request ? chunk : nullptr;
}

bool Broker::postpone(const std::shared_ptr<Order>& order) {
  if (Clock::now() >= order->patience_ends) return false;
  for (const auto& [name, home] : estate_.homes()) {
    const bool stale = !home.agent->up() || !home.agent->set_aside.empty();
    if (stale && home.agent->checkers.empty()) estate_.check(home.agent);
  }
  loop_.after(postponement, [this, order] { start(order); });
  return true;
}

bool Broker::await_agent(const std::shared_ptr<Order>& order, const Chunk& chunk) {
  if (estate_.home_of(chunk).agent->up()) return false;
  if (postpone(order)) return true;
  base::fail(Errc::service_unavailable,
             "the region is in {}, whose agent does not answer; start the agent again", chunk.pool);
}

/// Its first holder clears it, and would wipe out what a second had written meanwhile.
bool Broker::await_clearing(const std::shared_ptr<Order>& order, const Chunk& chunk) {
  if (!chunk.uncleared) return false;
  if (!chunk.leases.empty()) {
    if (postpone(order)) return true;
    base::fail(Errc::busy, "the first holder of {} is still clearing it; try again", base::cited(chunk.name));
  }
  if (order->wanted.rights == base::Rights::read_write && !order->wanted.keep) return false;
  base::fail(Errc::busy,
             "{} is new, and may hold what its pool's last user left; attach to it once for writing, as "
             "`weft put` does, which clears it",
             base::cited(chunk.name));
}

void Broker::start_again(const std::shared_ptr<Order>& order) {
  if (++order->setbacks > max_setbacks) {
    base::fail(Errc::service_unavailable,
               "agents have failed under this request {} times; see the service's log", order->setbacks);
  }
  (this->*order->first)(order);
}

}  // namespace weft::control
