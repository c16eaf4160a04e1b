#include "control/service/agents/agent_link.hpp"

#include "base/log.hpp"
#include "control/redfish/workers.hpp"

namespace weft::control {

AgentLink::AgentLink(Loop& loop, Origin origin, std::string method, std::chrono::nanoseconds timeout)
    : loop_(loop), origin_(std::move(origin)), method_(std::move(method)), timeout_(timeout) {}

void AgentLink::retarget(Origin origin) {
  if (up()) close();
  origin_ = std::move(origin);
  barred_.clear();
}

void AgentLink::bring_up(std::uint64_t generation) {
  base::log(base::LogLevel::info, "the agent at {} is available", origin_.url);
  generation_ = generation;
  failed_ = false;
  blamed_.reset();
  on_change();
}

AgentLink::Clock::duration AgentLink::longest_pause() const noexcept {
  return std::max<Clock::duration>(timeout_ / 2, 2 * witness_period);
}

bool AgentLink::is_lost_beside(const AgentLink& witness) const noexcept {
  return blamed_ && witness.up() && witness.heard_since_ <= *blamed_ &&
         Clock::now() - witness.heard_ <= witness.longest_pause();
}

void AgentLink::note(Clock::time_point sent, const Answer& answer) noexcept {
  unanswered_ = answer.failure != Answer::Failure::none ? std::optional(sent) : std::nullopt;
  if (unanswered_) return;
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(heard_, now) > longest_pause()) heard_since_ = now;
}

void AgentLink::take_down(const std::string& reason) {
  if (!failed_) base::log(base::LogLevel::warning, "the agent at {} is unavailable: {}", origin_.url, reason);
  blamed_ = unanswered_.value_or(Clock::now());
  close();
}

void AgentLink::close() {
  if (std::exchange(failed_, true)) return;
  generation_.reset();
  on_change();
  for (auto& [number, done] : std::exchange(sent_, {})) fail(std::move(done));
  for (auto& [call, done] : std::exchange(waiting_, {})) fail(std::move(done));
}

void AgentLink::ask(Call call, Done done) {
  if (!barred_.empty())
    return loop_.post([done, reason = barred_] { done({Answer::Failure::untrusted, 0, reason}); });
  call.timeout += timeout_;
  loop_.call(origin_, call,
             [link = weak_from_this(), sent = Clock::now(), done = std::move(done)](const Answer& answer) {
               if (const std::shared_ptr<AgentLink> self = link.lock()) self->note(sent, answer);
               done(answer);
             });
}

void AgentLink::order(Call call, Done done) {
  if (!up()) return fail(std::move(done));
  waiting_.emplace_back(std::move(call), std::move(done));
  send_waiting();
}

void AgentLink::send_waiting() {
  while (!waiting_.empty() && sent_.size() < max_orders_in_flight) {
    auto [call, done] = std::move(waiting_.front());
    waiting_.pop_front();
    const std::uint64_t number = next_number_++;
    sent_.emplace(number, std::move(done));
    consult(std::move(call),
            [self = shared_from_this(), number](const Answer& answer) { self->answered(number, answer); });
  }
}

void AgentLink::answered(std::uint64_t number, const Answer& answer) {
  if (!sent_.contains(number)) return;
  if (answer.failure != Answer::Failure::none) return take_down(answer.body);
  // It has been fenced since it was reconciled, as by a call that was given up and has arrived after all.
  if (answer.status == 412) return close();
  const Done done = std::move(sent_.extract(number).mapped());
  send_waiting();
  done(answer);
}

void AgentLink::fail(Done done) {
  loop_.post([done = std::move(done)] { done({Answer::Failure::unreachable, 0, "its link is down"}); });
}

}  // namespace weft::control
