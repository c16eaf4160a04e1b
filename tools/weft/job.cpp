// weft job
//
// There are three processes: this one, which stands for the command towards its launcher; its child, the
// keeper, which holds the job's system; and the keeper's child, the command. If the keeper is killed too, the
// job expires.

#include <fcntl.h>
#include <poll.h>

#include "base/error.hpp"
#include "base/secret.hpp"
#include "control/redfish/names.hpp"
#include "tools/weft/files.hpp"
#include "tools/weft/job_lease.hpp"
#include "tools/weft/mount.hpp"
#include "tools/weft/preload.hpp"
#include "tools/weft/report.hpp"
#include "tools/weft/staging.hpp"

namespace weft::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int failure_status = 1;

/// Ends a job whose command has not begun.
struct Interruption : std::exception {
  explicit Interruption(int number) noexcept : signal(number) {}

  int signal;
};

/// It is blocked, and so arrives even if whoever started this process has had it ignored.
bool is_ignored(int signal) noexcept {
  struct sigaction action {};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

class Keeper {
 public:
  Keeper(const Context& context, const JobOptions& options, const Signals& signals, base::Fd report)
      : context_(context), options_(options), signals_(signals), report_(std::move(report)) {}

  int run() {
    std::signal(SIGPIPE, [](int) {});
    if (options_.mount) Mount::prepare(*options_.mount);
    const base::Config owner = context_.service_config();
    context_.export_flags();
    // The command's, and from here on this process's own.
    for (const auto& [name, value] : variables())
      value.empty() ? void(::unsetenv(name)) : export_variable(name, value);

    try {
      JobLease lease(owner, job_, options_, [this](std::chrono::milliseconds time) { pause(time); });
      std::optional<Mount> mount;
      if (options_.mount)
        mount.emplace(context_.service_config(), job_.scratch(), options_.scratch_bytes.value(),
                      *options_.mount, signals_);
      stage_in(context_, options_, job_.scratch(), [this] { pause(0ms); });
      pause(0ms);
      // From here until it is staged out, the scratch outlasts whatever becomes of this process or the
      // service.
      if (!options_.outputs.empty()) lease.keep_scratch(true);
      const int status = options_.hold ? hold() : run_command();
      return stage_out_or_keep(lease, status) || status != 0 ? status : failure_status;
    } catch (const Interruption& interruption) {
      return 128 + interruption.signal;
    }
  }

 private:
  std::vector<std::pair<const char*, std::string>> variables() const {
    return {{"WEFT_JOB", job_.name},
            {"WEFT_JOB_MEMORY", options_.memory_bytes ? job_.memory() : ""},
            {"WEFT_JOB_SCRATCH", options_.scratch_bytes ? job_.scratch() : ""},
            {"WEFT_TOKEN", job_.token}};
  }

  /// Throws an Interruption. Returns early, and true, if `input` is readable.
  bool pause(std::chrono::milliseconds time, int input = -1) const {
    for (const Clock::time_point end = Clock::now() + time;;) {
      std::array waits{pollfd{signals_.fd(), POLLIN, 0}, pollfd{report_.get(), 0, 0},
                       pollfd{input, POLLIN, 0}};
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now());
      if (::poll(waits.data(), waits.size(), static_cast<int>(std::max(left, 0ms).count())) == 0)
        return false;
      if (waits[1].revents != 0) throw Interruption(SIGKILL);
      if (waits[2].revents != 0) return true;
      if (waits[0].revents == 0) continue;
      if (const auto signal = static_cast<int>(signals_.next().ssi_signo);
          signal != SIGCHLD && !is_ignored(signal))
        throw Interruption(signal);
    }
  }

  /// What is sent to the whole group, even SIGKILL or SIGSTOP, is not meant for this process.
  static void leave_group() noexcept {
    ::setpgid(0, 0);
    std::signal(SIGTTOU, SIG_IGN);
  }

  int hold() const try {
    std::string lines;
    for (const auto& [name, value] : variables())
      lines += value.empty() ? "" : fmt::format("{}={}\n", name, value);
    if (::isatty(STDIN_FILENO) == 0) leave_group();
    write_stdout(lines + '\n');
    int status = 0;
    for (char digit = 0; !pause(1h, STDIN_FILENO) || ::read(STDIN_FILENO, &digit, 1) > 0; digit = 0) {
      if (digit >= '0' && digit <= '9') status = std::min(10 * status + digit - '0', 255);
    }
    return status;
  } catch (const Interruption& interruption) {
    return 128 + interruption.signal;
  }

  int run_command() {
    Child command(options_.command, signals_);
    leave_group();
    for (int front = report_.get(); !command.status();) {
      std::array waits{pollfd{signals_.fd(), POLLIN, 0}, pollfd{front, 0, 0}};
      ::poll(waits.data(), waits.size(), -1);
      if (waits[1].revents != 0) {
        // Whoever killed `weft job` meant the command.
        command.signal(SIGKILL);
        front = -1;
      }
      if (waits[0].revents == 0) continue;
      if (const signalfd_siginfo signal = signals_.next(); static_cast<pid_t>(signal.ssi_pid) == front_)
        command.signal(static_cast<int>(signal.ssi_signo));
    }
    has_run_ = command.has_run();
    return command.wait();
  }

  bool is_interrupted() const {
    for (pollfd signal{signals_.fd(), POLLIN, 0}; ::poll(&signal, 1, 0) == 1;) {
      if (signals_.next().ssi_signo == SIGINT && !is_ignored(SIGINT)) return true;
    }
    return false;
  }

  bool stage_out_or_keep(JobLease& lease, int status) const {
    if (options_.outputs.empty()) return true;
    // What has ended the command does not end this, but a further Ctrl-C does.
    while (is_interrupted()) continue;
    if (::isatty(STDIN_FILENO) != 0) ::setpgid(0, group_);
    const auto check = [this, stopped = false]() mutable {
      if ((stopped = stopped || is_interrupted())) base::fail(Errc::cancelled, "it was interrupted");
    };
    try {
      if (has_run_) stage_out(context_, options_, job_.scratch(), status != 0, check);
    } catch (const Error& error) {
      tell(error.what());
      if (error.code() == Errc::not_found) {
        tell(
            "the scratch is lost, in whole or in part: it was released, or a target has left; `weft leases` "
            "shows what remains");
      } else {
        tell(fmt::format(
            "the scratch is kept; copy it{} with `weft get {} FILE`, and then run `weft release {}`",
            options_.mount ? ", an image of ext4," : "", job_.scratch(), job_.scratch()));
      }
      return false;
    }
    try {
      lease.keep_scratch(false);
    } catch (const Error& error) {
      tell(fmt::format("the scratch is staged out, but may stay until `weft release {}`: {}", job_.scratch(),
                       error.what()));
    }
    return true;
  }

  const Context& context_;
  const JobOptions& options_;
  const Signals& signals_;
  const base::Fd report_;
  const pid_t front_ = ::getppid();
  const pid_t group_ = ::getpgrp();
  bool has_run_ = true;
  const JobIdentity job_{options_.name.value_or("job-" + base::random_hex(6)), base::random_hex(32)};
};

}  // namespace

int job(const Context& context, const JobOptions& options) {
  check_stages(options);
  if (options.name && !control::is_identifier(*options.name))
    base::fail(Errc::invalid_argument,
               "a job's --name is 1 to 64 letters, digits, dots, dashes and underscores");
  // Before any waiting or staging. With a mount, the program may yet be staged in.
  if (!options.hold && !options.mount && ::access(find_program(options.command.front()).c_str(), X_OK) != 0)
    become(options.command);
  return run_behind("the keeper of the job", [&](const Signals& signals, base::Fd report) {
    return Keeper(context, options, signals, std::move(report)).run();
  });
}

}  // namespace weft::cli
