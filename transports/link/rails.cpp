#include "transports/link/rails.hpp"

#include <sched.h>

#include "transports/link/nearness.hpp"

namespace weft::link {
namespace {

using namespace std::chrono_literals;
using program::Task;

constexpr Clock::duration shortest_pause = 250ms;
constexpr Clock::duration longest_pause = 30s;

Clock::duration longer(Clock::duration pause) noexcept {
  return std::clamp(2 * pause, shortest_pause, longest_pause);
}

// Queues take turns among rails that are equally near.
constinit std::atomic<unsigned> turns = 0;

}  // namespace

Rails::Rails(const tether::Attachments& attachments, const Opener& opener, Context& context)
    : way_(attachments.way()), context_(context) {
  const bool several = attachments.size() > 1;
  std::vector<std::string> ports;
  for (std::size_t rail = 0; rail < attachments.size(); ++rail) {
    rails_.push_back({std::make_unique<Link>(attachments[rail], opener, context,
                                             several ? finished_ : context.ended, several)});
    ports.push_back(attachments[rail].tether()->port());
  }
  if (!several) return;
  preference_ = nearest_first(ports, static_cast<unsigned>(sched_getcpu()), turns++);
  stripes_.resize(max_stripes);
  for (Task& stripe : stripes_) idle_stripes_.push(&stripe);
}

bool Rails::is_obsolete() const noexcept {
  return std::none_of(rails_.begin(), rails_.end(),
                      [](const Rail& rail) { return rail.link->busy() || rail.link->tether().connected(); });
}

void Rails::start(Task& task) noexcept {
  if (rails_.size() == 1) return give(task, 0);
  if (!stripe(task)) place(task);
}

void Rails::give(Task& task, std::size_t rail) noexcept {
  task.attachment = &(*task.attachments)[rail];
  task.rails_tried |= static_cast<std::uint16_t>(1U << rail);
  rails_[rail].link->start(task);
}

// A rail in doubt is probed on its tether, so that no task has to wait for the answer.
bool Rails::is_fit(std::size_t index, const Task& task) noexcept {
  Rail& rail = rails_[index];
  tether::Tether& tether = rail.link->tether();
  if (tether.port_is_down()) return false;
  if (rail.probe && rail.probe->done)
    rail.suspect = std::exchange(rail.probe, {})->reply.message.status != WEFT_OK;
  if (!rail.suspect && (*task.attachments)[index].attached()) return true;
  if (const Clock::time_point now = Clock::now(); !rail.probe && now >= rail.next_probe) {
    rail.pause = longer(rail.pause);
    rail.next_probe = now + rail.pause;
    try {
      rail.probe = tether.call({.kind = tether::Kind::ping});
    } catch (const std::bad_alloc&) {
      return false;
    }
  }
  return false;
}

bool Rails::stripe(Task& task) noexcept {
  if (!task.is_transfer() || task.size < 2 * min_stripe_bytes) return false;
  const std::size_t most = std::min<std::uint64_t>(task.size / min_stripe_bytes, idle_stripes_.size());
  std::array<std::size_t, tether::Attachments::max_rails> fit{};
  std::size_t count = 0;
  for (const std::size_t rail : preference_) {
    if (count < most && is_fit(rail, task)) fit[count++] = rail;
  }
  if (count < 2) return false;

  const std::uint64_t each = task.size / count / 4096 * 4096;
  for (std::size_t index = 0; index < count; ++index) {
    Task& stripe = *idle_stripes_.pop() = task;
    stripe.whole = &task;
    stripe.first = stripe.issued = index * each;
    if (index + 1 < count) stripe.size = stripe.first + each;
    give(stripe, fit[index]);
  }
  task.parts = static_cast<std::uint32_t>(count);
  return true;
}

// A new task tries its luck even if no rail is fit, since that is what dials a tether again.
bool Rails::place(Task& task) noexcept {
  const auto is_left = [&](std::size_t rail) {
    return (task.rails_tried >> rail & 1) == 0 && !(*task.attachments)[rail].refused();
  };
  for (const std::size_t rail : preference_) {
    if (is_left(rail) && is_fit(rail, task)) return give(task, rail), true;
  }
  for (const std::size_t rail : preference_) {
    if (is_left(rail) && !rails_[rail].link->tether().port_is_down()) return give(task, rail), true;
  }
  if (task.rails_tried != 0) return false;
  const auto left = std::find_if(preference_.begin(), preference_.end(), is_left);
  give(task, left != preference_.end() ? *left : preference_.front());
  return true;
}

void Rails::flush() noexcept {
  for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
    Link& link = *rails_[rail].link;
    link.flush();
    if (link.wreck()) [[unlikely]]
      recover(rail);
  }
  gather();
}

bool Rails::poll() noexcept {
  bool moved = false;
  for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
    Link& link = *rails_[rail].link;
    if (!link.busy()) continue;
    moved |= link.poll();
    if (link.wreck()) [[unlikely]]
      recover(rail);
  }
  gather();
  return moved;
}

void Rails::abandon() noexcept {
  for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
    if (!rails_[rail].link->busy()) continue;
    rails_[rail].link->abandon();
    recover(rail);
  }
  gather();
}

void Rails::recover(std::size_t rail) noexcept {
  Wreck wreck = *std::exchange(rails_[rail].link->wreck(), std::nullopt);
  const bool others = rails_.size() > 1 && wreck.status != WEFT_ERROR_FORKED;
  for (std::size_t other = 0; others && wreck.session.secret != 0 && other < rails_.size(); ++other) {
    if (other != rail) rails_[other].link->outwait(rail, wreck.session);
  }
  if (others && !wreck.rail_is_sound) suspect(rail, wreck);

  while (!wreck.tasks.empty()) {
    Task& task = wreck.tasks.pop();
    if (wreck.rail_is_sound) {
      give(task, rail);
    } else if (!others || !place(task)) {
      task.fail(wreck.status);
      finished_.push(task);
    }
  }
}

// A rail that fails again soon after its return is left alone for ever longer.
void Rails::suspect(std::size_t index, const Wreck& wreck) noexcept {
  Rail& rail = rails_[index];
  const Clock::time_point now = Clock::now();
  const bool relapse = now < rail.next_probe + rail.pause + 2 * context_.timeout;
  rail.pause = relapse ? longer(rail.pause) : shortest_pause;
  rail.next_probe = now + rail.pause;
  if (!std::exchange(rail.suspect, true)) rail.link->tether().report_failure(wreck.status);
}

void Rails::gather() noexcept {
  while (!finished_.empty()) {
    Task& task = finished_.pop();
    Task* const whole = task.whole;
    if (whole == nullptr) {
      context_.ended.push(task);
      continue;
    }
    whole->fail(task.status);
    whole->touched |= task.touched;
    idle_stripes_.push(&task);
    if (--whole->parts == 0) context_.ended.push(*whole);
  }
}

}  // namespace weft::link
