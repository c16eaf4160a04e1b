// Random chains against the model's interpreter.
#include <set>

#include "tests/conformance/model.hpp"
#include "tests/conformance/property.hpp"
#include "tests/conformance/site.hpp"

namespace weft::test {
namespace {

constexpr std::uint64_t region_bytes = 256_KiB;
// Offsets gather here, so that steps often meet what earlier ones wrote.
constexpr std::uint64_t busy_words = 32;

// Nearly every word is the offset of another.
Bytes linked_words() {
  Bytes bytes(region_bytes);
  std::minstd_rand random;
  for (std::uint64_t offset = 0; offset < region_bytes; offset += 8) {
    poke(bytes, offset, random() % 40 == 0 ? random() << 20 : random() % busy_words * 8);
  }
  return bytes;
}

// Builds one random chain twice: in the library, and as a tree for the model.
class RandomChain {
 public:
  RandomChain() {
    for (std::uint64_t count = between(1, 3); count > 0; --count) arguments_.push_back(chain_.argument());
    values_ = pointers_ = arguments_;
    steps_ = block(0, false);
  }

  // Runs both with new arguments. `run` comes with the model's memory and leaves with its verdict.
  Verdict matches_model(Queue& queue, const Region& region, model::Run& run) {
    for (const Value argument : arguments_) {
      chain_.set(argument, run.values[argument.index] = between(0, busy_words) * 8);
    }
    model::execute(steps_, run);

    Completion end;
    if (one_in(2)) {
      EXPECT_OK(queue.prepare(Operation::run(region, chain_)));
      end = finish_all(queue).at(0);
    } else if (queue.run(region, chain_)) {
      end = queue.last_failure();
    }

    if (Verdict same = run.errors.empty() ? succeeded(end.error()) : failed_with(end.error(), run.errors);
        !same) {
      return same << ", at step " << end.step() << " and in the model at " << run.failed_step;
    }
    if (end.error() && (end.step() != run.failed_step || end.outcome() != Outcome::not_applied)) {
      return testing::AssertionFailure() << "step " << end.step() << " for " << run.failed_step
                                         << ", outcome " << static_cast<int>(end.outcome());
    }
    for (const Value value : values_) {
      if (chain_.result(value) == run.values[value.index]) continue;
      return testing::AssertionFailure() << "value " << value.index << " is " << chain_.result(value)
                                         << ", not " << run.values[value.index];
    }
    return buffer_.holds(model_buffer_);
  }

  std::string listing() const { return listing_; }

 private:
  static weft_value any_of(const std::vector<Value>& values) {
    return values[between(0, values.size() - 1)].index;
  }

  weft_operand any_offset() {
    if (one_in(40)) return {0, one_of<std::uint64_t>({region_bytes - 4, region_bytes, UINT64_MAX - 7, 3})};
    if (one_in(2)) return {0, between(0, busy_words) * 8};
    return {any_of(one_in(10) ? values_ : pointers_), one_in(10) ? between(0, 16) - 8 : between(0, 2) * 8};
  }

  weft_operand any_operand() {
    const auto constant = one_of<std::uint64_t>({0, 0, 0, 8, 8, 64, 128, 1, 63, 1ULL << 63, UINT64_MAX});
    return {one_in(3) ? 0 : any_of(values_), constant};
  }

  std::vector<model::Step> block(unsigned depth, bool in_repeat) {
    std::vector<model::Step> steps;
    // Three levels of three turns keep these 32 steps within the limit on cost.
    for (std::uint64_t count = between(depth == 0 ? 1 : 0, depth == 0 ? 14 : 4);
         count > 0 && chain_.size() < 32; --count) {
      steps.push_back(step(depth, in_repeat));
    }
    return steps;
  }

  static weft_step_kind any_kind(unsigned depth, bool in_repeat) {
    if (in_repeat && one_in(5)) return WEFT_STEP_BREAK_IF;
    if (depth < 3 && one_in(4)) return one_of({WEFT_STEP_WHEN, WEFT_STEP_REPEAT});
    if (depth < 2 && one_in(Site::current().way().pool.empty() ? 100 : 20)) return WEFT_STEP_PERSIST;
    if (one_in(12)) return one_of({WEFT_STEP_REQUIRE, WEFT_STEP_STOP_IF});
    // On blocks an atomic ends the chain.
    const weft_step_kind atomic =
        Site::current().way().is_block() && !one_in(5) ? WEFT_STEP_STORE : WEFT_STEP_ATOMIC;
    return one_of({WEFT_STEP_LOAD, WEFT_STEP_LOAD, WEFT_STEP_STORE, WEFT_STEP_GET, WEFT_STEP_PUT, atomic,
                   WEFT_STEP_COMPUTE, WEFT_STEP_ASSIGN});
  }

  weft_step any_step(weft_step_kind kind) {
    weft_step raw{.struct_size = sizeof(weft_step), .kind = kind};
    const auto draw = [](std::uint64_t last) { return static_cast<std::uint32_t>(between(0, last)); };
    switch (kind) {
      case WEFT_STEP_GET:
      case WEFT_STEP_PUT:
        raw.size = one_of<std::uint64_t>(
            {8, between(1, 64), between(1, 3000), between(5_KiB, 17_KiB), between(1, 100_KiB)});
        // Most puts keep clear of the offsets, so that the chain gets further.
        raw.a = any_offset();
        if (kind == WEFT_STEP_PUT && !one_in(4)) raw.a.constant += 1_KiB;
        // Buffers often overlap, so that a put sends what an earlier get has read.
        raw.buffer = &buffer_.bytes()[between(0, one_of<std::uint64_t>({16, 4_KiB, 150_KiB, 150_KiB}))];
        break;
      case WEFT_STEP_STORE: raw.b = any_operand(); [[fallthrough]];
      case WEFT_STEP_LOAD:
        raw.a = any_offset();
        raw.size = one_of<std::uint64_t>({8, 8, 8, 4, 2, 1});
        break;
      case WEFT_STEP_ATOMIC:
        raw.op = draw(WEFT_ATOMIC_MAX);
        // Arithmetic on arbitrary bits would meet NaNs, of which the contract says nothing.
        raw.type = raw.op <= WEFT_ATOMIC_COMPARE_SWAP ? static_cast<weft_type>(draw(WEFT_F32))
                                                      : one_of({WEFT_U64, WEFT_I64, WEFT_U32, WEFT_I32});
        raw.a = any_offset();
        raw.b = any_operand();
        raw.c = any_operand();
        break;
      case WEFT_STEP_PERSIST:
        raw.a = any_offset();
        raw.b = any_operand();
        break;
      case WEFT_STEP_ASSIGN:
        raw.a = {any_of(values_), 0};
        raw.b = any_operand();
        break;
      case WEFT_STEP_REPEAT: raw.size = between(1, 3); break;
      default:
        raw.op = kind == WEFT_STEP_COMPUTE ? draw(WEFT_SHIFT_RIGHT) : draw(WEFT_GREATER_EQUAL);
        raw.a = any_operand();
        raw.b = any_operand();
    }
    return raw;
  }

  model::Step step(unsigned depth, bool in_repeat) {
    const weft_step_kind kind = any_kind(depth, in_repeat);
    model::Step made{.raw = any_step(kind), .number = chain_.size()};
    made.result = add(made.raw);
    if (made.raw.buffer != nullptr) {
      made.raw.buffer = &model_buffer_[static_cast<std::byte*>(made.raw.buffer) - buffer_.bytes().data()];
    }
    if (made.result != 0) values_.push_back({made.result});
    if (kind == WEFT_STEP_LOAD) pointers_.push_back({made.result});
    if (kind == WEFT_STEP_WHEN || kind == WEFT_STEP_REPEAT) {
      made.body = block(depth + 1, in_repeat || kind == WEFT_STEP_REPEAT);
      made.end_number = chain_.size();
      add({.struct_size = sizeof(weft_step), .kind = WEFT_STEP_END});
    }
    return made;
  }

  weft_value add(const weft_step& raw) {
    testing::Message line;
    line << '\n'
         << chain_.size() << ": kind " << raw.kind << " op " << raw.op << " type " << raw.type << " size "
         << raw.size;
    for (const weft_operand& operand : {raw.a, raw.b, raw.c})
      line << " v" << operand.value << '+' << operand.constant;
    weft_value result = 0;
    detail::check(weft_chain_add(chain_.handle(), &raw, &result));
    listing_ += (line << " -> v" << result).GetString();
    return result;
  }

  Chain chain_;
  std::vector<Value> arguments_, values_, pointers_;
  Buffer buffer_{251_KiB, 1};
  Bytes model_buffer_ = buffer_.copy();
  std::string listing_;
  std::vector<model::Step> steps_;
};

TEST_F(Conformance, RandomChainsMatchTheModel) {
  const Subject subject = site.subject(region_bytes);
  const Region reader = site.read_only(subject);
  const Bytes initial = linked_words();
  std::set<Errc> endings;

  EXPECT_TRUE(holds_for_all([&] {
    for (int chains = 0; chains < 3; ++chains) {
      Bytes array = initial;
      copy(subject.memory, initial);
      RandomChain chain;
      for (int runs = 0; runs < 3; ++runs) {
        model::Run run{.memory = array,
                       .read_only = one_in(10),
                       .persistent = subject.region.persistent(),
                       .block = site.way().is_block()};
        Verdict verdict = chain.matches_model(queue, run.read_only ? reader : subject.region, run);
        if (verdict) verdict = same_bytes(subject.memory, array) << " in the region";
        if (!verdict) return verdict << " in run " << runs << " of" << chain.listing();
        endings.insert(run.errors.empty() ? Errc{} : run.errors[0]);
      }
    }
    return testing::AssertionSuccess();
  }));
  const bool block = site.way().is_block();
  EXPECT_EQ(endings.erase(Errc::unsupported) != 0, block || !subject.region.persistent());
  EXPECT_EQ(endings.erase(Errc::misaligned) == 0, block);
  EXPECT_EQ(endings, (std::set{Errc{}, Errc::out_of_range, Errc::bad_pointer, Errc::read_only,
                               Errc::condition_failed, Errc::repeat_exhausted}))
      << "the cases should reach every way for a chain to end";
}

}  // namespace
}  // namespace weft::test
