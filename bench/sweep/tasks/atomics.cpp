// Atomics of all threads on one word.
#include <atomic>

#include "bench/sweep/tasks/drivers.hpp"

namespace weft::bench::sweep {
namespace {

/// The word starts at zero, so it ends as the sum of what each operation changed it by.
struct Shared {
  Shared(const Stage& stage, std::size_t threads) : region(stage.acquire(8)), unchecked(threads) {}

  Region region;
  std::atomic<std::uint64_t> changes = 0;
  std::atomic<std::size_t> unchecked;
};

Atomic kind_of(const std::string& operation) {
  if (operation == "add") return Atomic::add;
  if (operation == "swap") return Atomic::exchange;
  return operation == "cas" ? Atomic::compare_swap : Atomic::load;
}

template <class T>
class Atomics {
 public:
  Atomics(const Stage& stage, const Point& point, std::shared_ptr<Shared> shared)
      : shared_(std::move(shared)),
        kind_(kind_of(point.operation)),
        slots_(point.depth),
        queue_(stage.queue(point.depth)) {}

  Queue& queue() { return queue_; }

  void once() {
    Slot& slot = slots_[0];
    require(queue_.atomic<T>(shared_->region, 0, kind_, operand(slot), &slot.previous, slot.expected));
    ended(0);
  }
  Operation start(std::size_t index) {
    Slot& slot = slots_[index];
    return Operation::atomic<T>(shared_->region, 0, kind_, operand(slot), &slot.previous, slot.expected);
  }
  void ended(std::size_t index) {
    Slot& slot = slots_[index];
    T left = slot.previous;
    if (kind_ == Atomic::add) ++left;
    if (kind_ == Atomic::exchange || (kind_ == Atomic::compare_swap && slot.previous == slot.expected))
      left = operand(slot);
    changes_ += left - slot.previous;
    slot.expected = left;
  }

  bool right() {
    shared_->changes += changes_;
    if (--shared_->unchecked != 0) return true;
    T word = 0;
    require(queue_.load(shared_->region, 0, word));
    return word == static_cast<T>(shared_->changes.load());
  }

 private:
  struct Slot {
    T expected = 0;
    T previous = 0;
  };

  T operand(const Slot& slot) const { return kind_ == Atomic::add ? 1 : slot.expected + 1; }

  std::shared_ptr<Shared> shared_;
  Atomic kind_;
  T changes_ = 0;
  std::vector<Slot> slots_;
  Queue queue_;
};

}  // namespace

Cast atomics(const Stage& stage, const Point& point) {
  return {point.threads, [=, shared = std::make_shared<Shared>(stage, point.threads)](std::size_t) {
            return Role{point.size == 4 ? at_depth<Atomics<std::uint32_t>>(point.depth, stage, point, shared)
                                        : at_depth<Atomics<std::uint64_t>>(point.depth, stage, point, shared),
                        point.size};
          }};
}

}  // namespace weft::bench::sweep
