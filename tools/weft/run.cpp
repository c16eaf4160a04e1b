// weft run
//
// On a tier, this process becomes the command. On a pool, or with far memory, there are three: this one,
// which stands for the command towards the shell; its child, the broker; and the broker's child, the command.
// The broker adopts the command's orphans, and so can stay on for a daemon after the other two have ended.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/error.hpp"
#include "base/places.hpp"
#include "base/topology.hpp"
#include "tools/weft/child.hpp"
#include "tools/weft/commands.hpp"
#include "tools/weft/lease_broker.hpp"
#include "tools/weft/mpi.hpp"
#include "tools/weft/preload.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

/// Smaller blocks are mostly a program's own records, which it touches too often to be far.
constexpr std::uint64_t least_far_bytes = 64_KiB;

void announce(const RunOptions& options, const std::string& source) {
  export_variable(allocator::run::variable,
                  fmt::format("{} {} {} {:d} {}", allocator::run::version,
                              options.min_bytes.value_or(options.local_bytes ? least_far_bytes : 0),
                              options.limit_bytes, options.checked, source));
}

/// Reaps whatever has ended, and says whether any descendant is left.
bool reap(Child& command) {
  siginfo_t ended{};
  while (::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0) {
    if (ended.si_pid == 0) return true;
    if (ended.si_pid == command.pid()) command.status();
    ::waitpid(ended.si_pid, nullptr, WNOHANG);
  }
  return false;
}

/// Lets go of the terminal and of any pipe that a reader waits to see closed.
void detach() {
  const base::Fd nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nothing.get(), fd);
  ::setsid();
}

/// Returns the command's status, and writes it to `report` sooner if there are orphans to stay on for.
int broke(const Context& context, const RunOptions& options, const Signals& signals, base::Fd report) {
  const pid_t front = ::getppid();
  LeaseBroker broker(
      context.service_config(),
      {.mappable = !options.local_bytes, .pool = options.pool.value_or(""), .copies = options.copies},
      options.local_bytes);
  announce(options, broker.address());
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  Child command(options.command, signals);
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }

  while (reap(command)) {
    if (const auto status = command.status(); status && report) {
      broker.settle();
      detach();
      [[maybe_unused]] const ssize_t written = ::write(report.get(), &*status, sizeof *status);
      report.reset();
    }
    std::array waits{pollfd{signals.fd(), POLLIN, 0}, pollfd{report.get(), 0, 0}};
    broker.serve_until(waits);
    if (waits[1].revents != 0) {
      // Whoever killed `weft run` meant the command.
      command.signal(SIGKILL);
      report.reset();
    }
    if (waits[0].revents == 0) continue;
    const signalfd_siginfo signal = signals.next();
    if (static_cast<pid_t>(signal.ssi_pid) == front) command.signal(static_cast<int>(signal.ssi_signo));
    if (signal.ssi_signo == SIGTERM && command.status()) break;
  }
  return *command.status();
}

}  // namespace

int run(const Context& context, RunOptions options) {
  if (options.mpi) {
    context.export_flags();
    select_provider(base::load_config(), options.command);
    const bool places_heap = !options.places.empty() || options.policy || options.pool ||
                             options.local_bytes || options.min_bytes || options.limit_bytes != 0 ||
                             options.checked;
    if (!places_heap) become(options.command);
  }
  preload_allocator();
  warn_unless_preloadable(options.command.front());
  if (!options.pool && !options.local_bytes) {
    // With nothing to place there is no need to read the topology.
    const bool placed = !options.places.empty() || options.policy;
    const std::vector<Place> places = options.places.empty() ? std::vector<Place>(1) : options.places;
    announce(options,
             "host " + (placed ? base::plan_for(base::Topology::host(), places, options.policy) : ""));
    become(options.command);
  }

  return run_behind("the broker of the command's memory", [&](const Signals& signals, base::Fd report) {
    return broke(context, options, signals, std::move(report));
  });
}

}  // namespace weft::cli
