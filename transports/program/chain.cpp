#include "transports/program/chain.hpp"

#include <bitset>
#include <utility>

#include "base/error.hpp"
#include "transports/program/word.hpp"

namespace weft::program {
namespace {

void expect(bool valid, const char* complaint) {
  if (!valid) base::fail(Errc::invalid_argument, "cannot add the step to the chain: {}", complaint);
}

bool yields(weft_step_kind kind) noexcept {
  return kind == WEFT_STEP_LOAD || kind == WEFT_STEP_ATOMIC || kind == WEFT_STEP_COMPUTE;
}

}  // namespace

Chain::Chain() { make_value(Origin::zero); }

void Chain::clear() {
  steps_.clear();
  origins_.clear();
  open_.clear();
  stops_.clear();
  cost_ = 0;
  writes_ = false;
  make_value(Origin::zero);
}

std::uint8_t Chain::known(weft_value value) const {
  expect(value < origins_.size() && origins_[value] != Origin::counter, "a value is not one of this chain's");
  return static_cast<std::uint8_t>(value);
}

std::uint8_t Chain::make_value(Origin origin, std::uint64_t initial) {
  if (origins_.size() > WEFT_MAX_VALUES) {
    base::fail(Errc::limit_exceeded, "a chain has at most {} arguments, results and repeats",
               WEFT_MAX_VALUES);
  }
  initial_[origins_.size()] = values_[origins_.size()] = initial;
  origins_.push_back(origin);
  planned_ = false;
  return static_cast<std::uint8_t>(origins_.size() - 1);
}

Step Chain::translate(const weft_step& given) const {
  Step step{.op = static_cast<std::uint8_t>(given.op),
            .value_a = known(given.a.value),
            .value_b = known(given.b.value),
            .a = given.a.constant,
            .b = given.b.constant};
  switch (given.kind) {
    case WEFT_STEP_GET:
    case WEFT_STEP_PUT:
      expect(given.buffer != nullptr || given.size == 0, "its buffer is NULL");
      return {.code = given.kind == WEFT_STEP_GET ? Code::get : Code::put,
              .value_a = step.value_a,
              .a = step.a,
              .b = given.size,
              .c = reinterpret_cast<std::uintptr_t>(given.buffer)};
    case WEFT_STEP_LOAD:
    case WEFT_STEP_STORE:
      expect(is_width(given.size), "a load or a store is 1, 2, 4 or 8 bytes wide");
      step.code = given.kind == WEFT_STEP_LOAD ? Code::load : Code::store;
      step.type = static_cast<std::uint8_t>(given.size);
      step.op = step.code == Code::load && step.type == 8 ? 1 : 0;
      return step;
    case WEFT_STEP_ATOMIC:
      expect(is_atomic(given.op, given.type), "there is no such atomic on that type");
      step.code = Code::atomic;
      step.type = static_cast<std::uint8_t>(given.type);
      step.value_c = known(given.c.value);
      step.c = given.c.constant;
      return step;
    case WEFT_STEP_PERSIST: step.code = Code::persist; return step;
    case WEFT_STEP_COMPUTE:
      expect(is_arithmetic(given.op), "there is no such arithmetic");
      step.code = Code::compute;
      return step;
    case WEFT_STEP_ASSIGN:
      expect(step.value_a != 0 && step.a == 0, "only an argument or a result can be assigned to");
      return {.code = Code::compute,
              .op = WEFT_ADD,
              .result = step.value_a,
              .value_b = step.value_b,
              .b = step.b};
    case WEFT_STEP_REQUIRE:
    case WEFT_STEP_STOP_IF:
    case WEFT_STEP_BREAK_IF:
    case WEFT_STEP_WHEN:
      expect(is_compare(given.op), "there is no such comparison");
      step.code = given.kind == WEFT_STEP_REQUIRE ? Code::require
                  : given.kind == WEFT_STEP_WHEN  ? Code::skip_unless
                                                  : Code::jump_if;
      return step;
    case WEFT_STEP_REPEAT:
      expect(given.size != 0, "a repeat runs at least once");
      return {.code = Code::compute, .op = WEFT_ADD, .b = given.size};
    case WEFT_STEP_END: expect(!open_.empty(), "there is no `when` or `repeat` to end"); return {};
  }
  base::fail(Errc::invalid_argument, "cannot add the step to the chain: there is no such kind of step");
}

Chain::Block& Chain::innermost_repeat() {
  const auto found =
      std::find_if(open_.rbegin(), open_.rend(), [](const Block& block) { return block.repeat; });
  expect(found != open_.rend(), "`break_if` is outside any repeat");
  return *found;
}

void Chain::close_block(Step& end) {
  const Block& block = open_.back();
  const std::uint64_t after = steps_.size() + 1;
  if (block.repeat) {
    end = {.code = Code::again, .result = steps_[block.head].result, .c = block.head + 1};
    if (!block.breaks.empty()) end.flags = Step::must_break;
    for (const std::uint32_t exit : block.breaks) steps_[exit].c = after;
  } else {
    steps_[block.head].c = after;
  }
  open_.pop_back();
}

// An assignment late in a repeat feeds the steps before it, so this goes round until nothing changes.
void Chain::trace_loaded_offsets() noexcept {
  const auto loaded = [&](std::uint8_t value) { return origins_[value] == Origin::loaded; };
  std::bitset<WEFT_MAX_VALUES + 1> tainted;
  for (std::size_t value = 0; value < origins_.size(); ++value) {
    tainted[value] = loaded(static_cast<std::uint8_t>(value));
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (Step& step : steps_) {
      if (tainted[step.value_a]) step.flags |= Step::loaded_offset;
      if (step.code == Code::compute && !tainted[step.result] &&
          (tainted[step.value_a] || tainted[step.value_b])) {
        tainted[step.result] = changed = true;
      }
    }
  }
}

void Chain::extend_walk() noexcept {
  const auto walks = [](const Step& step) { return step.code == Code::load && step.op != 0; };
  for (std::size_t index = steps_.size() - 1; index != 0; --index) {
    const Step& step = steps_[index];
    Step& before = steps_[index - 1];
    if (!walks(step) || !walks(before) || step.value_a != before.result || step.result != before.result + 1)
      return;
    ++before.op;
  }
}

weft_value Chain::add(const weft_step& given) {
  if (steps_.size() == WEFT_MAX_STEPS) {
    base::fail(Errc::limit_exceeded, "a chain has at most {} steps; use a repeat, or two chains",
               WEFT_MAX_STEPS);
  }
  Step step = translate(given);
  const std::uint64_t cost = cost_ + weight() * step.cost();
  const std::uint64_t bound = given.kind == WEFT_STEP_REPEAT ? given.size : 1;
  if (cost > WEFT_MAX_CHAIN_COST || bound > WEFT_MAX_CHAIN_COST / weight()) {
    base::fail(Errc::limit_exceeded,
               "with its repeats run to their bounds the chain would cost more than {}; lower a bound",
               WEFT_MAX_CHAIN_COST);
  }

  const auto index = static_cast<std::uint32_t>(steps_.size());
  if (yields(given.kind)) {
    step.result = make_value(given.kind == WEFT_STEP_COMPUTE ? Origin::derived : Origin::loaded);
  } else if (given.kind == WEFT_STEP_REPEAT) {
    step.result = make_value(Origin::counter);
    open_.push_back({index, true, weight() * bound});
  } else if (given.kind == WEFT_STEP_WHEN) {
    open_.push_back({index, false, weight()});
  } else if (given.kind == WEFT_STEP_BREAK_IF) {
    innermost_repeat().breaks.push_back(index);
  } else if (given.kind == WEFT_STEP_STOP_IF) {
    stops_.push_back(index);
  } else if (given.kind == WEFT_STEP_END) {
    close_block(step);
  }

  steps_.push_back(step);
  for (const std::uint32_t stop : stops_) steps_[stop].c = steps_.size();
  trace_loaded_offsets();
  extend_walk();
  cost_ = static_cast<std::uint32_t>(cost);
  writes_ |= step.code == Code::put || step.code == Code::store ||
             (step.code == Code::atomic && step.op != WEFT_ATOMIC_LOAD);
  planned_ = false;
  return yields(given.kind) ? step.result : 0;
}

weft_value Chain::argument(std::uint64_t initial) { return make_value(Origin::argument, initial); }

void Chain::set(weft_value argument, std::uint64_t value) {
  if (argument >= origins_.size() || origins_[argument] != Origin::argument) {
    base::fail(Errc::invalid_argument, "value {} is not an argument of this chain", argument);
  }
  initial_[argument] = value;
}

void Chain::rebind(std::uint32_t step, void* buffer, std::size_t size) {
  if (step >= steps_.size() || !steps_[step].has_buffer()) {
    base::fail(Errc::invalid_argument, "step {} of the chain is not a get or a put", step);
  }
  if (size != steps_[step].b || (buffer == nullptr && size != 0)) {
    base::fail(Errc::invalid_argument, "step {} of the chain needs a buffer of {} bytes, not {}", step,
               steps_[step].b, buffer == nullptr ? 0 : size);
  }
  steps_[step].c = reinterpret_cast<std::uintptr_t>(buffer);
  planned_ = false;
}

}  // namespace weft::program
