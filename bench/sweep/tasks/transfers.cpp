// Gets and puts: contiguous, strided, and as a load beside a chase.
#include <algorithm>
#include <numeric>

#include "bench/sweep/tasks/drivers.hpp"

namespace weft::bench::sweep {
namespace {

/// Visits each of so many units once in every lap: in order, or in leaps that no prefetcher follows.
class Walk {
 public:
  Walk(std::uint64_t units, bool random) : units_(units), step_(random ? leap_through(units) : 1) {}

  std::uint64_t next() {
    const std::uint64_t unit = at_;
    at_ += step_;
    if (at_ >= units_) at_ -= units_;
    ++taken_;
    return unit;
  }

  template <class Visit>
  void retrace(Visit visit) const {
    for (std::uint64_t left = std::min(taken_, units_), at = 0; left > 0; --left, at = (at + step_) % units_)
      visit(at);
  }

 private:
  static std::uint64_t leap_through(std::uint64_t units) {
    auto step = static_cast<std::uint64_t>(0.618 * static_cast<double>(units));
    while (std::gcd(step, units) != 1) ++step;
    return step;
  }

  std::uint64_t units_;
  std::uint64_t step_;
  std::uint64_t at_ = 0;
  std::uint64_t taken_ = 0;
};

/// A get has a buffer for each slot. All puts send the same bytes, so their order does not matter.
class Transfer {
 public:
  Transfer(const Stage& stage, const Point& point, const Shape& shape)
      : shape_(shape),
        unit_bytes_(shape.count * shape.stride),
        put_(point.operation.ends_with("put")),
        model_(std::max(point.depth, point.span / unit_bytes_) * unit_bytes_),
        walk_(model_.bytes().size() / unit_bytes_, point.operation.starts_with("random")),
        buffers_((put_ ? 1 : point.depth) * shape.size()),
        last_read_(point.depth, never),
        pin_(stage.runtime->pin(buffers_.bytes())),
        region_(stage.acquire(model_.bytes().size())),
        queue_(stage.queue(point.depth)) {
    if (shape.count > 1) layout_ = Layout::strided(shape.block, {{shape.count, shape.stride}});
    fill_randomly(model_.bytes(), 1);
    fill_randomly(buffers_.bytes(), 2);
    require(queue_.put(region_, 0, model_.bytes()));
  }

  Queue& queue() { return queue_; }

  void once() {
    if (layout_) {
      require(queue_.execute(start(0)));
    } else {
      const std::uint64_t offset = take(0);
      require(put_ ? queue_.put(region_, offset, buffer(0)) : queue_.get(region_, offset, buffer(0)));
    }
  }

  Operation start(std::size_t slot) {
    const std::uint64_t offset = take(slot);
    Operation operation =
        put_ ? Operation::put(region_, offset, buffer(0)) : Operation::get(region_, offset, buffer(slot));
    if (layout_) operation.region_layout(*layout_);
    return operation;
  }
  void ended(std::size_t /*slot*/) {}

  bool right() { return put_ ? puts_landed() : gets_arrived(); }

 private:
  static constexpr std::uint64_t never = UINT64_MAX;

  std::uint64_t take(std::size_t slot) { return last_read_[slot] = walk_.next() * unit_bytes_; }
  std::span<std::byte> buffer(std::size_t slot) const {
    return buffers_.bytes().subspan(slot * shape_.size(), shape_.size());
  }

  template <class Visit>
  void each_block(std::uint64_t offset, std::size_t slot, Visit visit) const {
    for (std::size_t block = 0; block < shape_.count; ++block)
      visit(&model_.bytes()[offset + block * shape_.stride], &buffer(slot)[block * shape_.block]);
  }

  bool gets_arrived() const {
    bool same = true;
    for (std::size_t slot = 0; slot < last_read_.size() && last_read_[slot] != never; ++slot) {
      each_block(last_read_[slot], slot, [&](const std::byte* wanted, const std::byte* got) {
        same &= std::memcmp(wanted, got, shape_.block) == 0;
      });
    }
    return same;
  }

  bool puts_landed() {
    walk_.retrace([&](std::uint64_t unit) {
      each_block(unit * unit_bytes_, 0,
                 [&](std::byte* wanted, const std::byte* sent) { std::memcpy(wanted, sent, shape_.block); });
    });
    const auto wanted = model_.bytes();
    std::vector<std::byte> piece;
    for (std::size_t at = 0; at < wanted.size(); at += piece.size()) {
      piece.resize(std::min<std::size_t>(1_MiB, wanted.size() - at));
      require(queue_.get(region_, at, piece));
      if (std::memcmp(piece.data(), &wanted[at], piece.size()) != 0) return false;
    }
    return true;
  }

  Shape shape_;
  std::uint64_t unit_bytes_;  // of the region, for each operation
  bool put_;
  Pages model_;
  Walk walk_;
  Pages buffers_;
  std::vector<std::uint64_t> last_read_;
  std::optional<Layout> layout_;
  Pin pin_;
  Region region_;
  Queue queue_;
};

/// Works in bursts, and spins between them, as a sleep would last too long.
class Throttled final : public Task {
 public:
  Throttled(std::unique_ptr<Task> task, std::size_t burst, std::uint64_t percent)
      : task_(std::move(task)), burst_(burst), percent_(percent) {}

  Clock::duration run(std::size_t count) override {
    const auto start = Clock::now();
    for (std::size_t done = 0; done < count; done += burst_) {
      const auto began = Clock::now();
      const auto end = began + task_->run(std::min(burst_, count - done)) * 100 / percent_;
      while (Clock::now() < end) clobber();
    }
    return Clock::now() - start;
  }
  void sample(std::size_t count, std::vector<double>& times_ns) override { task_->sample(count, times_ns); }
  bool right() override { return task_->right(); }

 private:
  std::unique_ptr<Task> task_;
  std::size_t burst_;
  std::uint64_t percent_;
};

Cast cast_of(const Stage& stage, const Point& point, const Shape& shape) {
  return {point.threads, [=](std::size_t) {
            return Role{at_depth<Transfer>(point.depth, stage, point, shape), shape.size()};
          }};
}

}  // namespace

Cast transfers(const Stage& stage, const Point& point) {
  return cast_of(stage, point, {point.size, 1, point.size});
}

Cast strided_transfers(const Stage& stage, const Point& point) {
  return cast_of(stage, point, {point.size, point.extra, point.size + point.gap.value_or(point.size)});
}

Cast loaded_chase(const Stage& stage, const Point& point) {
  const Cast probe = chases(stage, {.size = point.span});
  const Cast load = transfers(stage, point);
  return {point.extra == 0 ? 1 : 1 + load.threads, [=](std::size_t thread) {
            Role role = thread == 0 ? probe.role(0) : load.role(thread - 1);
            role.timed = thread == 0;
            role.counted = thread != 0;
            if (thread != 0 && point.extra < 100)
              role.task = std::make_unique<Throttled>(std::move(role.task), point.depth, point.extra);
            return role;
          }};
}

}  // namespace weft::bench::sweep
