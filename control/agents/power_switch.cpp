#include "control/agents/power_switch.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.hpp"
#include "base/units.hpp"
#include "control/redfish/names.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;

/// With no shell, no input and none of this process's signal settings. Its output goes to the log.
int spawn(pid_t& child, std::array<const char*, 4> argv) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error =
      ::posix_spawn(&child, argv[0], &files, &attributes, const_cast<char**>(argv.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

PowerSwitch::PowerSwitch(const base::PoolConfig& pool) : pool_(pool.name), command_(pool.power_command) {
  if (!is_identifier(uri::last_segment(chassis_of(pool_))))
    base::fail(Errc::bad_configuration, "a pool with a power_command has a name of at most 58 characters");
}

void PowerSwitch::switch_all_on(const std::vector<base::PoolConfig>& pools) {
  for (const base::PoolConfig& pool : pools) {
    if (!pool.power_command.empty()) PowerSwitch(pool).run("on");
  }
}

std::string PowerSwitch::chassis_of(const std::string& pool) {
  return fmt::format("{}/Chassis/{}-power", uri::root, pool);
}

Json PowerSwitch::show() const {
  Json body = resource(chassis_of(pool_), "Chassis.v1_28_0", "The device of " + pool_);
  body.update({{"ChassisType", "Module"},
               {"PowerState", state_ == State::unknown ? Json() : Json(state_ == State::on ? "On" : "Off")}});
  body["Actions"]["#Chassis.Reset"] = {{"target", action()},
                                       {"ResetType@Redfish.AllowableValues", {"On", "ForceOff"}}};
  return body;
}

void PowerSwitch::switch_on() {
  const std::scoped_lock lock(mutex_);
  reach(State::on);
}

void PowerSwitch::switch_off(std::uint64_t uses_seen) {
  const std::scoped_lock lock(mutex_);
  if (uses != uses_seen)
    base::fail(Errc::busy, "the pool {} has just been given a region, and stays on", pool_);
  reach(State::off);
}

void PowerSwitch::reach(State goal) {
  if (state_ == goal) return;
  state_ = State::unknown;
  run(goal == State::on ? "on" : "off");
  state_ = goal;
}

void PowerSwitch::run(const char* word) const {
  const auto refuse = [&](const std::string& reason) {
    base::fail(Errc::out_of_memory, "`{} {} {}` {}; mend the pool's power_command", command_, word, pool_,
               reason);
  };
  pid_t child = 0;
  if (const int error = spawn(child, {command_.c_str(), word, pool_.c_str(), nullptr}))
    refuse("cannot be run: " + base::system_reason(error));
  const auto deadline = std::chrono::steady_clock::now() + longest_power_change;
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) ::kill(child, SIGKILL);
    std::this_thread::sleep_for(5ms);
  }
  if (WIFSIGNALED(status)) refuse("was killed, or took over " + base::format_duration(longest_power_change));
  if (WEXITSTATUS(status) != 0) refuse(fmt::format("has ended with status {}", WEXITSTATUS(status)));
}

}  // namespace weft::control
