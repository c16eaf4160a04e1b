#include "control/service/broker.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/resources.hpp"

namespace weft::control {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace {

constexpr auto postponement = 10ms;
constexpr unsigned max_setbacks = 4;

}  // namespace

struct Broker::Order {
  Step first = nullptr;
  Done done{};
  std::string request{};
  Demand demand{};        ///< for `place`; `join` has only its account
  std::string subject{};  ///< a name for `join`, a lease for `recall`
  base::Rights rights = base::Rights::read_write;
  bool keep = false;  ///< of the lease that `join` makes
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

void Broker::acquire(const std::string& request, const Demand& demand, const Done& done) {
  if (!is_new(request, done)) return;
  start(std::make_shared<Order>(Order{&Broker::place, tell_all(request), request, demand}));
}

void Broker::attach(const std::string& request, const std::string& account, const std::string& name,
                    base::Rights rights, bool keep, const Done& done) {
  if (!is_new(request, done)) return;
  start(std::make_shared<Order>(
      Order{&Broker::join, tell_all(request), request, {.account = account}, name, rights, keep}));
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
  } catch (const Error& error) {
    if (estate_.ledger().worth_waiting(order->demand, base::code_of(error)) && postpone(order)) return;
    if (order->shortage) std::rethrow_exception(order->shortage);
    throw;
  }
  const Home& home = estate_.home_of(*chunk);
  Json oem = {{"Generation", home.agent->generation()}, {"SizeBytes", chunk->size_bytes}};
  if (chunk->node) oem["Node"] = *chunk->node;
  const bool persistent = estate_.ledger().pools().at(chunk->pool).persistent;
  if (persistent && chunk->keep) {
    oem.update({{"Name", chunk->name}, {"Account", chunk->account}, {"Request", order->request}});
  }
  Json body = chunk_resource(estate_.path_of(*chunk), chunk->size_bytes, persistent, home.block);
  body["Oem"] = weft_oem(Vocabulary::of(home.block).chunk, std::move(oem));
  home.agent->order({"POST", home.chunks(), to_text(body), time_to_commit(chunk->size_bytes)},
                    [this, order, id = chunk->id](const Answer& answer) {
                      order->attempt([&] { created(order, id, answer); });
                    });
}

void Broker::created(const std::shared_ptr<Order>& order, const std::string& chunk_id, const Answer& answer) {
  Chunk* chunk = estate_.ledger().find(chunk_id);
  if (chunk == nullptr) return start_again(order);
  if (answer.ok()) return connect(order, estate_.add_lease(*chunk, order->request, order->rights));
  if (answer.failure != Answer::Failure::none) {
    estate_.end(*chunk);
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

void Broker::join(const std::shared_ptr<Order>& order) {
  Chunk* chunk = nullptr;
  try {
    chunk = &estate_.ledger().named(order->subject);
  } catch (const Error& error) {
    if (base::code_of(error) == Errc::service_unavailable && postpone(order)) return;
    throw;
  }
  if (order->keep && !estate_.home_of(*chunk).block) {
    base::fail(Errc::invalid_argument, "{} is memory, and only a block region can be attached to a kernel",
               base::cited(chunk->name));
  }
  if (await_agent(order, *chunk)) return;
  Holding& lease = estate_.add_lease(*chunk, order->request, order->rights);
  lease.keep = order->keep;
  connect(order, lease);
}

void Broker::recall(const std::shared_ptr<Order>& order) {
  Holding* lease = estate_.granted(order->subject);
  if (lease == nullptr) base::fail(Errc::lease_ended, "the lease has ended; acquire or attach again");
  if (!await_agent(order, estate_.chunk_of(*lease))) connect(order, *lease);
}

/// Makes the Connection at the agent or, if the lease is granted already, reads it.
void Broker::connect(const std::shared_ptr<Order>& order, Holding& lease) {
  const Call call = lease.deadline ? Call{.path = estate_.path_of(lease)}
                                   : estate_.connection_call(lease, order->demand.account);
  estate_.home_of(estate_.chunk_of(lease))
      .agent->order(call, [this, order, id = lease.id](const Answer& answer) {
        order->attempt([&] { connected(order, id, answer); });
      });
}

void Broker::connected(const std::shared_ptr<Order>& order, const std::string& lease_id,
                       const Answer& answer) {
  Holding* lease = estate_.leases().find(lease_id);
  if (lease == nullptr) return start_again(order);
  const bool fresh = !lease->deadline;
  if (answer.failure != Answer::Failure::none) {
    if (fresh) estate_.end(*lease);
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
      estate_.end(chunk);
    } else if (fresh) {
      estate_.end(*lease);
    }
    throw;
  }
  order->done({nullptr, lease, std::move(descriptor)});
}

Chunk* Broker::made_by(const Order& order) {
  Chunk* const chunk = estate_.ledger().find_name(order.demand.request.name);
  return chunk != nullptr && chunk->request == order.request ? chunk : nullptr;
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

void Broker::start_again(const std::shared_ptr<Order>& order) {
  if (++order->setbacks > max_setbacks) {
    base::fail(Errc::service_unavailable,
               "agents have failed under this request {} times; see the service's log", order->setbacks);
  }
  (this->*order->first)(order);
}

}  // namespace weft::control
