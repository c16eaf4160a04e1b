// Getting memory and giving it back: blocks of a heap or an arena, and leases.
#include <algorithm>
#include <deque>
#include <weft/arena.hpp>
#include <weft/heap.hpp>

#include "bench/sweep/tasks/drivers.hpp"

namespace weft::bench::sweep {
namespace {

class HeapBlocks {
 public:
  explicit HeapBlocks(const Stage& stage) : heap_(*stage.runtime, {.places = {stage.place}}) {}

  std::uint64_t allocate(std::uint64_t size) {
    return reinterpret_cast<std::uintptr_t>(Allocator<std::byte>(heap_).allocate(size));
  }
  void free(std::uint64_t block) { heap_.free(reinterpret_cast<void*>(block)); }

 private:
  Heap heap_;
};

class ArenaBlocks {
 public:
  ArenaBlocks(const Stage& stage, std::uint64_t bytes) : region_(stage.acquire(bytes)), arena_(region_) {}

  std::uint64_t allocate(std::uint64_t size) { return arena_.allocate(size); }
  void free(std::uint64_t block) { arena_.free(block); }

 private:
  Region region_;
  Arena arena_;
};

/// Frees its oldest block and allocates another.
template <class Source>
class Churn {
 public:
  Churn(std::shared_ptr<Source> source, const Point& point)
      : source_(std::move(source)), size_(point.size), blocks_(point.depth) {
    for (std::uint64_t& block : blocks_) block = source_->allocate(size_);
  }

  void once() {
    source_->free(blocks_[oldest_]);
    blocks_[oldest_] = source_->allocate(size_);
    if (++oldest_ == blocks_.size()) oldest_ = 0;
  }

  bool right() {
    std::ranges::sort(blocks_);
    const auto overlap = [&](std::uint64_t block, std::uint64_t next) { return next - block < size_; };
    return std::ranges::adjacent_find(blocks_, overlap) == blocks_.end();
  }

 private:
  std::shared_ptr<Source> source_;
  std::uint64_t size_;
  std::vector<std::uint64_t> blocks_;
  std::size_t oldest_ = 0;
};

template <class Source>
Cast churn_of(const std::shared_ptr<Source>& source, const Point& point) {
  return {point.threads,
          [=](std::size_t) { return Role{std::make_unique<Blocking<Churn<Source>>>(source, point)}; }};
}

/// Releases its oldest lease, acquires another and reads its first byte. Only one half of that is timed.
class Leasing final : public Task {
 public:
  Leasing(Stage stage, const Point& point)
      : stage_(std::move(stage)),
        size_(point.size),
        timing_release_(point.operation == "release"),
        queue_(stage_.queue(1)) {
    while (held_.size() < point.depth) acquire();
  }

  Clock::duration run(std::size_t count) override {
    Clock::duration time{};
    for (; count > 0; --count) time += renew();
    return time;
  }
  void sample(std::size_t count, std::vector<double>& times_ns) override {
    for (; count > 0; --count) times_ns.push_back(std::chrono::duration<double, std::nano>(renew()).count());
  }
  bool right() override { return all_zeros_; }

 private:
  void acquire() {
    std::byte first{1};
    require(queue_.get(held_.emplace_back(stage_.acquire_exactly(size_)), 0, {&first, 1}));
    all_zeros_ &= first == std::byte{0};
  }

  Clock::duration renew() {
    stop_if_interrupted();
    const auto start = Clock::now();
    held_.pop_front();
    const auto released = Clock::now();
    acquire();
    return timing_release_ ? released - start : Clock::now() - released;
  }

  Stage stage_;
  std::uint64_t size_;
  bool timing_release_;
  bool all_zeros_ = true;
  std::deque<Region> held_;
  Queue queue_;
};

}  // namespace

Cast allocations(const Stage& stage, const Point& point) {
  if (point.operation == "heap") return churn_of(std::make_shared<HeapBlocks>(stage), point);
  const std::uint64_t bytes = point.threads * point.depth * base::round_up(point.size, 8);
  return churn_of(std::make_shared<ArenaBlocks>(stage, bytes), point);
}

Cast leases(const Stage& stage, const Point& point) {
  return {point.threads, [=](std::size_t) { return Role{std::make_unique<Leasing>(stage, point)}; }};
}

}  // namespace weft::bench::sweep
