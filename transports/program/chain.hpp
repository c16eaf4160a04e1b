// Turns the steps that a user adds into steps that the executor runs, and holds a run's values.
#pragma once

#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "transports/program/image.hpp"
#include "transports/program/step.hpp"

/// The handle of the C interface.
struct weft_chain {};

namespace weft::program {

/// What it builds always passes `verify`, and never runs out of fuel. A get's or a put's `c` is its
/// buffer's address. The calls that can fail throw weft::Error and change nothing.
class Chain : public weft_chain {
 public:
  Chain();

  weft_value add(const weft_step& given);
  weft_value argument(std::uint64_t initial);
  void set(weft_value argument, std::uint64_t value);
  void rebind(std::uint32_t step, void* buffer, std::size_t size);
  /// Makes it as new, but keeps its storage, so that building a like chain allocates nothing.
  void clear();

  /// Whether every `when` and `repeat` has its end.
  bool complete() const noexcept { return open_.empty(); }
  bool writes() const noexcept { return writes_; }
  std::uint32_t cost() const noexcept { return cost_; }
  std::span<const Step> steps() const noexcept { return steps_; }
  std::span<std::uint64_t> values() noexcept { return {values_.data(), origins_.size()}; }
  std::uint64_t result(weft_value value) const noexcept {
    return value < values_.size() ? values_[value] : 0;
  }

  /// Gives the values what they are at the start of a run.
  void reset() noexcept {
    // In whole lines, which the compiler copies without a call.
    constexpr std::size_t line = 8;
    for (std::size_t at = 0, count = origins_.size(); at < count; at += line) {
      std::memcpy(&values_[at], &initial_[at], line * sizeof(std::uint64_t));
    }
  }

  /// The limits must be the same on every call for the same steps.
  const Image& image(std::size_t out_limit, std::size_t back_limit) noexcept {
    if (!planned_) image_.plan(steps_, out_limit, back_limit);
    planned_ = true;
    return image_;
  }

 private:
  enum class Origin : std::uint8_t { zero, argument, derived, loaded, counter };

  // A `when` or a `repeat` that has no end yet.
  struct Block {
    std::uint32_t head;
    bool repeat;
    std::uint64_t weight;  // how often a step inside it may run
    std::vector<std::uint32_t> breaks{};
  };

  Step translate(const weft_step& given) const;
  std::uint8_t known(weft_value value) const;
  std::uint8_t make_value(Origin origin, std::uint64_t initial = 0);
  std::uint64_t weight() const noexcept { return open_.empty() ? 1 : open_.back().weight; }
  Block& innermost_repeat();
  void close_block(Step& end);
  void trace_loaded_offsets() noexcept;
  void extend_walk() noexcept;

  std::vector<Step> steps_;
  std::array<std::uint64_t, WEFT_MAX_VALUES + 1> initial_{};
  std::array<std::uint64_t, WEFT_MAX_VALUES + 1> values_{};
  std::vector<Origin> origins_;
  std::vector<Block> open_;
  std::vector<std::uint32_t> stops_;
  std::uint32_t cost_ = 0;
  bool writes_ = false;
  bool planned_ = false;
  Image image_;
};

}  // namespace weft::program
