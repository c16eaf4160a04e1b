#include "control/service/power.hpp"

#include "base/error.hpp"
#include "base/units.hpp"
#include "control/service/foreign/lenient.hpp"
#include "control/service/foreign/peer.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;
using Kind = Store::Kind;

constexpr auto poll_period = 100ms;
constexpr const char* reset_target = "/Actions/#Chassis.Reset/target";

}  // namespace

Power::Power(Loop& loop, Journal& journal, const Atlas& atlas, Estate& estate, Aggregation& aggregation,
             base::DaemonConfig config)
    : loop_(loop),
      journal_(journal),
      atlas_(atlas),
      estate_(estate),
      aggregation_(aggregation),
      config_(std::move(config)) {
  estate.wake = std::bind_front(&Power::wake, this);
}

void Power::load(Store& store) {
  for (const auto& [name, document] : store.load(Kind::sleeper)) {
    sleepers_.insert(name);
    inherited_.insert(name);
    if (estate_.homes().contains(name)) estate_.ledger().pools().at(name).asleep = true;
  }
}

std::string Power::chassis_of(const std::string& pool) const {
  const Home& home = estate_.homes().at(pool);
  const bool foreign = estate_.ledger().pools().at(pool).foreign;
  const std::string chassis =
      foreign && !home.block
          ? uri::parent(uri::parent(home.domain))
          : lenient::link(
                lenient::at(atlas_.read(home.domain), foreign ? "/Links/Enclosures/0" : "/Oem/Weft/Chassis"));
  const Source* const owner = atlas_.owner(chassis);
  return owner != nullptr && owner->agent == home.agent &&
                 lenient::at(atlas_.read(chassis), reset_target).is_string()
             ? chassis
             : "";
}

/// Another vendor's chassis may hold what weft knows nothing of, so each of its pools has to be listed.
bool Power::is_idle(const Device& device) const {
  return std::all_of(device.pools.begin(), device.pools.end(), [&](const std::string& name) {
    const Pool& pool = estate_.ledger().pools().at(name);
    const std::vector<std::string>& listed = config_.power_down_foreign;
    return pool.available && !pool.asleep && pool.used_bytes == 0 && pool.taken_bytes == 0 &&
           (!pool.foreign || std::find(listed.begin(), listed.end(), name) != listed.end());
  });
}

/// The last service may have stopped while it was going on or off.
bool Power::is_in_doubt(const Device& device) const {
  return std::any_of(device.pools.begin(), device.pools.end(),
                     [&](const std::string& name) { return inherited_.contains(name); }) &&
         std::all_of(device.pools.begin(), device.pools.end(), [&](const std::string& name) {
           const Pool& pool = estate_.ledger().pools().at(name);
           return pool.available && pool.asleep && pool.used_bytes == 0 && pool.taken_bytes == 0;
         });
}

void Power::tick() {
  for (const std::string& name : std::set(sleepers_)) {
    if (estate_.homes().contains(name) && estate_.ledger().pools().at(name).asleep) continue;
    sleepers_.erase(name);
    journal_.erase(Kind::sleeper, name);
  }
  if (!config_.power_down_after && sleepers_.empty()) return;
  for (auto& [chassis, device] : devices_) device.pools.clear();
  for (const auto& [name, home] : estate_.homes()) {
    if (const std::string chassis = chassis_of(name); !chassis.empty())
      devices_[chassis].pools.push_back(name);
  }
  std::erase_if(devices_,
                [](const auto& entry) { return entry.second.pools.empty() && !entry.second.changing; });

  const Clock::time_point now = Clock::now();
  for (auto& [chassis, device] : devices_) {
    if (!device.changing && is_in_doubt(device)) power_down(chassis);
    if (device.changing || !config_.power_down_after || !is_idle(device)) {
      device.idle_since.reset();
      continue;
    }
    device.idle_since = device.idle_since.value_or(now);
    if (lenient::at(atlas_.read(chassis), "/PowerState") == "Off") {
      mark(device, true);
    } else if (now - *device.idle_since >= *config_.power_down_after) {
      power_down(chassis);
    }
  }
}

void Power::mark(const Device& device, bool asleep) {
  for (const std::string& name : device.pools) {
    inherited_.erase(name);
    if (!estate_.homes().contains(name)) continue;
    estate_.ledger().pools().at(name).asleep = asleep;
    if (asleep && sleepers_.insert(name).second) journal_.put(Kind::sleeper, name, "{}");
  }
}

void Power::wake(const std::string& pool, const Woken& done) {
  const std::string chassis = chassis_of(pool);
  if (chassis.empty()) {
    estate_.ledger().pools().at(pool).asleep = false;
    return loop_.post([done] { done(""); });
  }
  Device& device = devices_[chassis];
  if (std::find(device.pools.begin(), device.pools.end(), pool) == device.pools.end())
    device.pools.push_back(pool);
  device.waiters.push_back(done);
  if (!device.changing) power_up(chassis);
}

void Power::power_down(const std::string& chassis) {
  Device& device = devices_.at(chassis);
  mark(device, true);
  journal_.commit();
  device.changing = true;
  reset(chassis, false, [this, chassis](const std::string& failure) {
    Device& same = devices_.at(chassis);
    same.changing = false;
    if (!failure.empty()) base::log(base::LogLevel::warning, "{}", failure);
    if (!failure.empty() || !same.waiters.empty()) power_up(chassis);
  });
}

void Power::power_up(const std::string& chassis) {
  devices_.at(chassis).changing = true;
  reset(chassis, true, [this, chassis](const std::string& failure) {
    Device& device = devices_.at(chassis);
    device.changing = false;
    device.idle_since.reset();
    failure.empty() ? mark(device, false) : base::log(base::LogLevel::warning, "{}", failure);
    for (const std::string& name : device.pools) {
      if (estate_.homes().contains(name)) estate_.ledger().pools().at(name).failed_to_wake = !failure.empty();
    }
    for (const Woken& waiter : std::exchange(device.waiters, {})) waiter(failure);
  });
}

/// A reset that gets no answer may yet happen, so the state is awaited then too.
void Power::reset(const std::string& chassis, bool on, const Woken& done) {
  const Woken explained = [=](const std::string& reason) {
    done(reason.empty() ? ""
                        : fmt::format("cannot power {} {}: {}; see its agent's log", chassis,
                                      on ? "up" : "down", reason));
  };
  const Source* const source = atlas_.owner(chassis);
  if (source == nullptr) return loop_.post([explained] { explained("its agent has left"); });
  const std::string theirs = Atlas::theirs(*source, chassis);
  const std::string target = lenient::text(lenient::at(source->resources.at(theirs), reset_target));
  if (!target.starts_with('/'))
    return loop_.post([explained] { explained("its action's target is not a path"); });
  const Call call{.method = "POST",
                  .path = target,
                  .body = to_text({{"ResetType", on ? "On" : "ForceOff"}}),
                  .timeout = longest_power_change,
                  .once = true};
  source->agent->ask(call, [=, this, deadline = Clock::now() + longest_power_change](const Answer& answer) {
    const bool refused = answer.failure == Answer::Failure::none ? !answer.ok() : answer.unsent;
    // Some refuse to power up what is on already.
    await_state(chassis, on, refused ? Clock::now() : deadline, [=](const std::string& failure) {
      explained(refused && !failure.empty() ? reason_of(answer) : failure);
    });
  });
}

void Power::await_state(const std::string& chassis, bool on, Clock::time_point deadline, const Woken& done) {
  const Source* const source = atlas_.owner(chassis);
  if (source == nullptr) return done("its agent has left");
  aggregation_.reread(
      source->id, Atlas::theirs(*source, chassis), [=, this](const std::exception_ptr& error) {
        if (!error && lenient::at(atlas_.read(chassis), "/PowerState") == (on ? "On" : "Off"))
          return done("");
        if (Clock::now() >= deadline)
          return done("its PowerState has not followed in " + base::format_duration(longest_power_change));
        loop_.after(poll_period, [=, this] { await_state(chassis, on, deadline, done); });
      });
}

}  // namespace weft::control
