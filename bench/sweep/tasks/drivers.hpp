// The two loops that turn a kind of work into a task. The work is inlined into them.
#pragma once

#include "bench/harness/testbed.hpp"
#include "bench/sweep/task.hpp"

namespace weft::bench::sweep {

inline double ns_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

/// One operation after another. `Work` has `once()` and `right()`.
template <class Work>
class Blocking final : public Task {
 public:
  template <class... Arguments>
  explicit Blocking(const Arguments&... arguments) : work_(arguments...) {}

  Clock::duration run(std::size_t count) override {
    const auto start = Clock::now();
    for (; count > 0; --count, clobber()) work_.once();
    return Clock::now() - start;
  }

  void sample(std::size_t count, std::vector<double>& times_ns) override {
    for (; count > 0; --count) {
      const auto start = Clock::now();
      work_.once();
      clobber();
      times_ns.push_back(ns_since(start));
    }
  }

  bool right() override { return work_.right(); }

 private:
  Work work_;
};

/// An operation in each slot, and a new one for each that is reaped. `Work` has `queue()`, `start(slot)`,
/// which returns an Operation, `ended(slot)` and `right()`.
template <class Work>
class Pipelined final : public Task {
 public:
  template <class... Arguments>
  explicit Pipelined(std::size_t depth, const Arguments&... arguments)
      : work_(arguments...), completions_(depth), started_(depth) {}

  Clock::duration run(std::size_t count) override {
    const auto start = Clock::now();
    const auto nothing = [](std::size_t) {};
    drive(count, nothing, nothing);
    return Clock::now() - start;
  }

  void sample(std::size_t count, std::vector<double>& times_ns) override {
    drive(
        count, [&](std::size_t slot) { started_[slot] = Clock::now(); },
        [&](std::size_t slot) { times_ns.push_back(ns_since(started_[slot])); });
  }

  bool right() override { return work_.right(); }

 private:
  template <class Starting, class Ended>
  void drive(std::size_t count, Starting starting, Ended ended) {
    Queue& queue = work_.queue();
    std::size_t unstarted = count;
    const auto start = [&](std::size_t slot) {
      if (unstarted == 0) return;
      --unstarted;
      starting(slot);
      require(queue.prepare(work_.start(slot).tag(slot)));
    };
    for (std::size_t slot = 0; slot < completions_.size(); ++slot) start(slot);
    while (count > 0) {
      queue.submit();
      const std::size_t reaped = queue.reap(completions_, 1);
      for (const Completion& completion : std::span(completions_).first(reaped)) {
        require(completion.error());
        ended(completion.tag());
        work_.ended(completion.tag());
        start(completion.tag());
      }
      count -= reaped;
    }
  }

  Work work_;
  std::vector<Completion> completions_;
  std::vector<Clock::time_point> started_;
};

/// `Work` is made of the arguments, and serves either loop.
template <class Work, class... Arguments>
std::unique_ptr<Task> at_depth(std::size_t depth, const Arguments&... arguments) {
  if (depth == 1) return std::make_unique<Blocking<Work>>(arguments...);
  return std::make_unique<Pipelined<Work>>(depth, arguments...);
}

}  // namespace weft::bench::sweep
