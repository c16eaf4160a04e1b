#include "bench/sweep/trial.hpp"

#include <barrier>
#include <ctime>
#include <thread>

#include "bench/harness/statistics.hpp"
#include "bench/sweep/tasks/drivers.hpp"

namespace weft::bench::sweep {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr int batches_per_phase = 20;

/// What one thread has seen.
struct Record {
  Role role;
  std::uint64_t operations = 0;
  Seconds time{};
  Seconds cpu_time{};
  double contention = 0;
  std::vector<double> times_ns;
  std::exception_ptr failure;
};

Seconds cpu_time() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

/// Long enough that neither the clock nor the emptying of the pipeline shows. Finding it warms everything.
std::size_t choose_batch(Task& task, std::size_t depth, Effort effort) {
  // The first operation connects.
  task.run(depth);
  for (std::size_t batch = depth;; batch *= 2) {
    stop_if_interrupted();
    const auto start = Clock::now();
    task.run(batch);
    if (Clock::now() - start >= effort.time / batches_per_phase) return batch;
  }
}

template <class Batch>
void repeat_for(std::chrono::nanoseconds time, Batch batch) {
  const auto end = Clock::now() + time;
  do {
    stop_if_interrupted();
    batch();
  } while (Clock::now() < end);
}

void play(Record& record, std::size_t depth, Effort effort, std::barrier<>& together) {
  Task& task = *record.role.task;
  const std::size_t batch = choose_batch(task, depth, effort);
  const std::size_t samples = record.role.timed ? effort.samples : 0;
  // Touched now, so that no page fault falls into a sample.
  record.times_ns.resize(samples);
  record.times_ns.clear();

  together.arrive_and_wait();
  const auto cpu_at_start = cpu_time();
  const auto start = Clock::now();
  repeat_for(effort.time, [&] {
    record.time += task.run(batch);
    record.operations += batch;
  });
  record.cpu_time = (cpu_time() - cpu_at_start) * (record.time / (Clock::now() - start));

  together.arrive_and_wait();
  // A thread that has its samples goes on, because it is a part of the others' load.
  repeat_for(effort.time, [&] {
    if (const std::size_t room = samples - record.times_ns.size(); room > 0) {
      task.sample(std::min(batch, room), record.times_ns);
    } else {
      task.run(batch);
    }
  });

  record.contention = contention();

  together.arrive_and_wait();
  if (!task.right()) base::fail(Errc::malformed, "the memory does not hold what the operations left there");
}

Finding sum_up(const std::vector<Record>& records) {
  Finding found;
  std::vector<double> times_ns;
  for (const Record& record : records) {
    found.contention = std::max(found.contention, record.contention);
    if (record.role.counted) {
      const double rate = static_cast<double>(record.operations) / record.time.count();
      found.operations_per_s += rate;
      found.bytes_per_s += rate * static_cast<double>(record.role.bytes);
    }
    if (!record.role.timed) continue;
    found.operations += record.operations;
    found.mean_ns += 1e9 * record.time.count();
    found.cpu_ns += 1e9 * record.cpu_time.count();
    times_ns.insert(times_ns.end(), record.times_ns.begin(), record.times_ns.end());
  }
  found.mean_ns /= static_cast<double>(found.operations);
  found.cpu_ns /= static_cast<double>(found.operations);
  found.samples = times_ns.size();
  const Distribution times(std::move(times_ns));
  for (std::size_t i = 0; i < percentiles.size(); ++i) {
    if (found.samples >= percentiles[i].least_samples)
      found.percentiles_ns[i] = times.percentile(percentiles[i].percent);
  }
  return found;
}

}  // namespace

Finding run_trial(const Cast& cast, std::size_t depth, Effort effort, std::span<const int> cores) {
  std::vector<Record> records(cast.threads);
  std::barrier together(static_cast<std::ptrdiff_t>(cast.threads));
  const auto work = [&](std::size_t thread) {
    Record& record = records[thread];
    try {
      if (!pin_to(cores[thread % cores.size()])) base::fail_system("bind to a core");
      record.role = cast.role(thread);
      play(record, depth, effort, together);
    } catch (...) {
      record.failure = std::current_exception();
      together.arrive_and_drop();
    }
    record.role.task.reset();
  };
  {
    std::vector<std::jthread> threads;
    try {
      while (threads.size() < cast.threads) threads.emplace_back(work, threads.size());
    } catch (const std::system_error& error) {
      for (std::size_t missing = threads.size(); missing < cast.threads; ++missing)
        together.arrive_and_drop();
      base::fail_system("start a thread", error.code().value());
    }
  }
  for (const Record& record : records) {
    if (record.failure) std::rethrow_exception(record.failure);
  }
  return sum_up(records);
}

double clock_cost_ns() {
  std::vector<double> times_ns(1000);
  for (double& time : times_ns) time = ns_since(Clock::now());
  return Distribution(std::move(times_ns)).median();
}

}  // namespace weft::bench::sweep
