#include "adapters/shmem/job.hpp"

#include <pthread.h>

#include "adapters/shmem/ending.hpp"
#include "transports/tether/ports.hpp"

namespace weft::shmem {
namespace {

enum class Stage { before, running, after, exited, forked };

std::atomic<Stage> stage = Stage::before;
Job* inherited = nullptr;  // keeps a leak checker from reporting the parent's

// Peers' tickets need no service, and a job should not depend on one unless it asks for a place.
std::shared_ptr<runtime::Runtime> open_own_runtime(base::Config config) {
  config.service.clear();
  return runtime::Runtime::open(std::move(config));
}

// A launcher is told only now, since an MPI library may need it after shmem_finalize. It takes a process that
// has not told it for one that has failed.
void at_exit(int status, void* /*argument*/) {
  if (stage == Stage::forked || is_ending_here()) return;
  if (stage == Stage::running && status != 0)
    return say(fmt::format("exits with status {} before shmem_finalize", status));
  try {
    const bool implied = stage == Stage::running;
    Job::finish();
    if (implied) stage = Stage::exited;
  } catch (const std::exception& error) {
    fail_job("exit", error);
  }
  the_launcher().leave_at_exit();
}

}  // namespace

Job::Job(Launcher& launcher, base::Config config)
    : space_(open_own_runtime(std::move(config)), launcher.rank(), launcher.size()),
      roll_(call_roll(launcher, space_)),
      teams_(space_, roll_.neighbours),
      watcher_(space_, teams_) {
  directory.crowded = roll_.crowded;
}

void Job::start() {
  if (stage == Stage::running) return;
  if (stage != Stage::before) refuse();
  Launcher& launcher = adopt_launcher(Launcher::find());
  const Settings settings = Settings::read();
  base::Config config = base::load_config();
  config.fabric.address = tether::address_to_serve(config);
  if (settings.debug) config.log_level = base::LogLevel::debug;
  if (launcher.rank() == 0) settings.print();

  Job& job = *(running = new Job(launcher, config));
  stage = Stage::running;
  pthread_atfork(nullptr, nullptr, on_fork);
  job.watcher_.start();
  job.heaps_.emplace(job.space_, job.teams_, config, settings.heap_bytes, settings.heap_place);
  on_exit(at_exit, nullptr);
}

void Job::finish() {
  if (stage != Stage::running || is_ending_here()) return;
  Job& job = *running;
  job.teams_.drain();
  std::atomic_ref(job.space_.board().finalizing) = 1;
  job.teams_.parting().barrier();
  // Every PE is here now, and none has anything outstanding. The first may be gone before its answer arrives.
  job.teams_.default_context().forgive();
  job.watcher_.bid_farewell();
  job.teams_.parting().barrier();
  job.watcher_.stop();
  stage = Stage::after;
  delete running.exchange(nullptr);
}

bool Job::was_finished_by_exit() noexcept { return stage == Stage::exited; }

void Job::on_fork() noexcept {
  stage = Stage::forked;
  if (running != nullptr) inherited = running.exchange(nullptr);
  for (Segment& segment : directory.segments) segment.size = 0;
  disown_launcher();
}

void Job::refuse() {
  base::fail(stage == Stage::forked ? Errc::forked : Errc::invalid_argument, "{}",
             stage == Stage::before  ? "shmem_init has not been called"
             : stage == Stage::after ? "shmem_finalize has been called"
             : stage == Stage::exited
                 ? "the exit has implied shmem_finalize; register this handler after shmem_init"
                 : "a forked child is no PE");
}

}  // namespace weft::shmem
