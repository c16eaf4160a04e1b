#include "control/service/replicas/replica.hpp"

#include <poll.h>

#include "base/error.hpp"
#include "base/secret.hpp"
#include "control/redfish/protocol.hpp"
#include "control/service/service.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void watch(Loop& loop, Seat& seat, std::chrono::nanoseconds period) {
  if (!seat.held()) return loop.stop();
  loop.after(period, [&loop, &seat, period] { watch(loop, seat, period); });
}

}  // namespace

void Replica::run() {
  while (!stopping()) {
    follow();
    if (seat_ && !stopping()) lead();
  }
  seat_.reset();
}

bool Replica::stopping() const noexcept {
  pollfd stop{.fd = setting_.stop.get(), .events = POLLIN, .revents = 0};
  return ::poll(&stop, 1, 0) == 1;
}

void Replica::announce_readiness() {
  if (setting_.on_ready) std::exchange(setting_.on_ready, {})();
}

// A loop serves one leader. Its end drops the requests and streams that a lost leader would never finish.
void Replica::follow() {
  const base::Config& config = setting_.config;
  Loop loop;
  loop.stop_when_readable(setting_.stop);
  // A leader that nobody can reach must go before its leases expire.
  Relay relay(loop,
              std::max<std::chrono::nanoseconds>(std::min(config.timeout, config.daemon.lease_term / 4), 1s));
  relay.leader = leader_;
  relay.on_silence = [this](const Leader& leader, const std::string& reason) {
    if (!database_failing_)
      base::log(base::LogLevel::warning, "the leader at {} does not answer: {}", leader.url, reason);
    silent_ = leader;
  };
  loop.listen(setting_.port, setting_.identity, std::bind_front(&Relay::handle, &relay),
              config.daemon.sunfish);
  look(loop, relay);
  loop.run();
}

void Replica::look(Loop& loop, Relay& relay) {
  const auto found = std::make_shared<std::optional<Leader>>(leader_);
  const auto take = [this, &loop, &relay, found](const std::exception_ptr& thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
      database_failing_ = false;
      relay.vacancy = Relay::choosing;
    } catch (const std::exception& error) {
      // The leader may still reach it, so relaying goes on.
      database_.reset();
      if (!std::exchange(database_failing_, true)) base::log(base::LogLevel::warning, "{}", error.what());
      relay.vacancy = "the replica cannot reach its database";
    }
    leader_ = *found;
    if (relay.leader && relay.leader != leader_) return loop.stop();
    if (seat_) return loop.after(seat_->free_from() - Clock::now(), [&loop] { loop.stop(); });
    relay.leader = leader_;
    if (leader_) announce_readiness();
    loop.after(times_.beat, [this, &loop, &relay] { look(loop, relay); });
  };
  loop.offload([this, found, silent = std::exchange(silent_, {})] { *found = ask(silent); }, take);
}

std::optional<Leader> Replica::ask(const std::optional<Leader>& silent) {
  if (seat_) return std::nullopt;
  if (!database_)
    database_ = std::make_unique<Database>(setting_.config.daemon.database, setting_.config.timeout);
  if (silent) database_->depose(*silent);
  if (auto leader = database_->leader(); leader || Clock::now() < candidate_from_) return leader;
  // Another's database, or one that a restore has only begun on, would have agents erase their regions.
  if (const auto secrets = database_->secrets(); !secrets || secrets->admin_token != setting_.admin_token)
    base::fail(
        Errc::bad_configuration,
        "the database is no longer that of this replica's service; restore it, or restart the replica");
  if (const auto trust = database_->try_lock(times_.idle))
    seat_ = std::make_unique<Seat>(std::move(database_), *trust, times_);
  return std::nullopt;
}

void Replica::lead() {
  if (Clock::now() < seat_->free_from()) return;
  const std::unique_ptr<Seat> seat = std::move(seat_);
  const Leader self{setting_.url, public_key_of(setting_.identity), base::random_hex(32)};
  try {
    seat->begin();
    Loop loop;
    loop.stop_when_readable(setting_.stop);
    loop.guard_calls([&] { return seat->held(); });
    Service service(loop, *seat, setting_.config, setting_.admin_token);
    // After a failed commit nobody knows what is stored, so the client hears nothing, and asks the successor.
    const auto handle = [&](const Request& request, const Reply& reply) {
      const Reply as_leader = [&loop, &seat, reply](const Response& response) {
        seat->held() ? reply(response) : loop.stop();
      };
      attempt(as_leader, [&] { service.handle(as_first_sent(request, self), as_leader); });
    };
    loop.listen(setting_.port, setting_.identity, handle, setting_.config.daemon.sunfish);
    seat->announce(self);
    base::log(base::LogLevel::info, "this replica leads");
    service.start([this] { announce_readiness(); });
    watch(loop, *seat, times_.beat / 4);
    loop.run();
  } catch (const Error&) {
    if (seat->held()) throw;
  }
  candidate_from_ = Clock::now() + 2 * times_.beat;
}

}  // namespace weft::control
