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
  on_change();
}

void AgentLink::take_down(const std::string& reason) {
  if (!failed_) base::log(base::LogLevel::warning, "the agent at {} is unavailable: {}", origin_.url, reason);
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
  loop_.call(origin_, call, std::move(done));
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
  if (answer.status == 412) return take_down("it has been fenced since it was reconciled");
  const Done done = std::move(sent_.extract(number).mapped());
  send_waiting();
  done(answer);
}

void AgentLink::fail(Done done) {
  loop_.post([done = std::move(done)] { done({Answer::Failure::unreachable, 0, "its link is down"}); });
}

}  // namespace weft::control
