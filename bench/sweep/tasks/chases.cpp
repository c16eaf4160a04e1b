// Dependent reads around a random cycle: one to an operation, or many in a chain.
#include <algorithm>
#include <numeric>
#include <random>

#include "bench/sweep/tasks/drivers.hpp"

namespace weft::bench::sweep {
namespace {

constexpr std::uint64_t line_bytes = 64;

/// A region in which each cache line starts with the offset of the next.
class Cycle {
 public:
  /// There are `slack` bytes after the last line.
  Cycle(const Stage& stage, std::uint64_t bytes, std::uint64_t slack, std::size_t slots)
      : offsets_(std::max<std::uint64_t>(bytes / line_bytes, 1)),
        image_(offsets_.size() * line_bytes + slack),
        slots_(slots),
        region_(stage.acquire(image_.bytes().size())),
        queue_(stage.queue(slots)) {
    std::generate(offsets_.begin(), offsets_.end(), [line = 0UL]() mutable { return line_bytes * line++; });
    std::shuffle(offsets_.begin(), offsets_.end(), std::mt19937_64(1));
    fill_randomly(image_.bytes(), 1);
    for (std::size_t i = 0; i < offsets_.size(); ++i)
      std::memcpy(&image_.bytes()[offsets_[i]], &offsets_[(i + 1) % offsets_.size()], sizeof(std::uint64_t));
    require(queue_.put(region_, 0, image_.bytes()));
  }

  const Region& region() const { return region_; }
  Queue& queue() { return queue_; }

  /// Where a slot is after so many steps. The slots start evenly apart.
  std::uint64_t offset_after(std::size_t slot, std::uint64_t steps) const {
    return offsets_[(slot * offsets_.size() / slots_ + steps) % offsets_.size()];
  }
  bool holds(std::uint64_t offset, std::span<const std::byte> bytes) const {
    return std::memcmp(&image_.bytes()[offset], bytes.data(), bytes.size()) == 0;
  }

 private:
  std::vector<std::uint64_t> offsets_;
  Pages image_;
  std::size_t slots_;
  Region region_;
  Queue queue_;
};

class Chase {
 public:
  Chase(const Stage& stage, const Point& point)
      : slots_(point.depth), cycle_(stage, point.size, 0, point.depth) {
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) slots_[slot].at = cycle_.offset_after(slot, 0);
  }

  Queue& queue() { return cycle_.queue(); }

  void once() {
    require(queue().get(cycle_.region(), slots_[0].at, bytes_of(0)));
    ended(0);
  }
  Operation start(std::size_t slot) {
    return Operation::get(cycle_.region(), slots_[slot].at, bytes_of(slot));
  }
  void ended(std::size_t slot) { ++slots_[slot].steps; }

  bool right() const {
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      if (slots_[slot].at != cycle_.offset_after(slot, slots_[slot].steps)) return false;
    }
    return true;
  }

 private:
  struct Slot {
    std::uint64_t at = 0;
    std::uint64_t steps = 0;
  };

  std::span<std::byte, 8> bytes_of(std::size_t slot) {
    return std::as_writable_bytes(std::span<std::uint64_t, 1>(&slots_[slot].at, 1));
  }

  std::vector<Slot> slots_;
  Cycle cycle_;
};

class Chains {
 public:
  Chains(const Stage& stage, const Point& point)
      : steps_(point.extra),
        record_bytes_(point.size),
        records_(point.depth * point.size),
        pin_(stage.runtime->pin(records_.bytes())),
        slots_(point.depth),
        cycle_(stage, point.span, point.size, point.depth) {
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      Slot& slot = slots_[index];
      slot.last = slot.first = slot.chain.argument(cycle_.offset_after(index, 0));
      for (std::uint64_t step = 0; step < steps_; ++step) slot.last = slot.chain.load(slot.last);
      slot.chain.get(slot.last, record(index));
    }
  }

  Queue& queue() { return cycle_.queue(); }

  void once() {
    require(queue().run(cycle_.region(), slots_[0].chain));
    ended(0);
  }
  Operation start(std::size_t slot) { return Operation::run(cycle_.region(), slots_[slot].chain); }
  void ended(std::size_t index) {
    Slot& slot = slots_[index];
    slot.chain.set(slot.first, slot.at = slot.chain.result(slot.last));
    ++slot.runs;
  }

  bool right() const {
    for (std::size_t index = 0; index < slots_.size() && slots_[index].runs != 0; ++index) {
      const std::uint64_t wanted = cycle_.offset_after(index, slots_[index].runs * steps_);
      if (slots_[index].at != wanted || !cycle_.holds(wanted, record(index))) return false;
    }
    return true;
  }

 private:
  struct Slot {
    Chain chain;
    Value first;
    Value last;
    std::uint64_t at = 0;
    std::uint64_t runs = 0;
  };

  std::span<std::byte> record(std::size_t slot) const {
    return records_.bytes().subspan(slot * record_bytes_, record_bytes_);
  }

  std::uint64_t steps_;
  std::uint64_t record_bytes_;
  Pages records_;
  Pin pin_;
  std::vector<Slot> slots_;
  Cycle cycle_;
};

}  // namespace

Cast chases(const Stage& stage, const Point& point) {
  return {point.threads, [=](std::size_t) {
            return Role{at_depth<Chase>(point.depth, stage, point), sizeof(std::uint64_t)};
          }};
}

Cast chains(const Stage& stage, const Point& point) {
  return {point.threads, [=](std::size_t) {
            return Role{at_depth<Chains>(point.depth, stage, point), point.size};
          }};
}

}  // namespace weft::bench::sweep
