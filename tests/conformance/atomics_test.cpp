// Every atomic on every type, blocking, queued and as a step of a chain.
#include <limits>

#include "tests/conformance/model.hpp"
#include "tests/conformance/site.hpp"

namespace weft::test {
namespace {

constexpr std::array all_atomics{Atomic::load,    Atomic::exchange, Atomic::compare_swap,
                                 Atomic::add,     Atomic::bit_and,  Atomic::bit_or,
                                 Atomic::bit_xor, Atomic::min,      Atomic::max};

struct Type {
  weft_type type;
  bool floating;
  std::vector<std::uint64_t> values;  ///< as bits
  /// Queue::atomic for the type, which has a fast path of its own.
  std::error_code (*blocking)(Queue&, const Region&, std::uint64_t offset, Atomic, std::uint64_t operand,
                              std::uint64_t expected, std::byte* previous);
};

template <Word T>
Type describe() {
  using Limits = std::numeric_limits<T>;
  Type type{detail::type_of<T>(), std::floating_point<T>};
  for (const T value : {T(0), T(-1), T(0x5a3c) / T(8), Limits::lowest(), Limits::max()}) {
    type.values.push_back(detail::to_bits(value));
  }
  type.blocking = [](Queue& queue, const Region& region, std::uint64_t offset, Atomic op,
                     std::uint64_t operand, std::uint64_t expected, std::byte* previous) {
    return queue.atomic(region, offset, op, detail::from_bits<T>(operand), reinterpret_cast<T*>(previous),
                        detail::from_bits<T>(expected));
  };
  return type;
}

struct Trial {
  std::uint64_t offset, operand, expected;
};

class Atomics : public Conformance {
 protected:
  using Apply = std::function<void(const Type&, Atomic, const std::vector<Trial>&, Bytes& previous)>;

  // `apply` runs the trials, and writes each word's old value to the same offset of `previous`.
  void check_all(const Apply& apply) {
    for (const Type& type : {describe<std::uint64_t>(), describe<std::int64_t>(), describe<double>(),
                             describe<std::uint32_t>(), describe<std::int32_t>(), describe<float>()}) {
      for (const Atomic op : all_atomics) {
        if (!type.floating || op < Atomic::bit_and || op > Atomic::bit_xor) check(type, op, apply);
      }
    }
  }

  Subject subject = site.subject(1_KiB);

 private:
  void check(const Type& type, Atomic op, const Apply& apply) {
    SCOPED_TRACE("type " + std::to_string(type.type) + ", atomic " + std::to_string(static_cast<int>(op)));
    const std::uint64_t width = model::width_of(type.type);
    fill(subject.memory, 1);
    Bytes after = noise(1_KiB, 1), previous = noise(1_KiB, 2), expected_previous = previous;
    std::vector<Trial> trials;
    for (std::uint64_t word : type.values) {
      for (const std::uint64_t operand : type.values) {
        const std::size_t index = trials.size();
        const Trial trial{index * 3 * width, operand,
                          index % 2 == 0 ? word : word ^ (1ULL << (width * 8 - 1))};
        std::uint64_t next =
            model::atomic(static_cast<weft_atomic>(op), type.type, word, operand, trial.expected);
        copy(subject.memory.subspan(trial.offset), bytes_of(word).first(width));
        copy(std::span(expected_previous).subspan(trial.offset), bytes_of(word).first(width));
        copy(std::span(after).subspan(trial.offset), bytes_of(next).first(width));
        trials.push_back(trial);
      }
    }
    apply(type, op, trials, previous);
    EXPECT_TRUE(same_bytes(subject.memory, after));
    EXPECT_TRUE(same_bytes(previous, expected_previous));
  }
};

TEST_F(Atomics, BlockingOnesMatchTheModel) {
  check_all([&](const Type& type, Atomic op, const std::vector<Trial>& trials, Bytes& previous) {
    for (const Trial& trial : trials) {
      EXPECT_OK(type.blocking(queue, subject.region, trial.offset, op, trial.operand, trial.expected,
                              &previous[trial.offset]));
    }
  });
}

TEST_F(Atomics, QueuedOnesMatchTheModel) {
  check_all([&](const Type& type, Atomic op, const std::vector<Trial>& trials, Bytes& previous) {
    for (const Trial& trial : trials) {
      weft_op raw =
          Operation::atomic(subject.region, trial.offset, op, trial.operand, nullptr, trial.expected).raw();
      raw.type = type.type;
      raw.buffer = &previous[trial.offset];
      raw.size = model::width_of(type.type);
      EXPECT_EQ(weft_prepare(queue.handle(), &raw), WEFT_OK);
    }
    for (const Completion& completion : finish_all(queue)) EXPECT_OK(completion.error());
  });
}

TEST_F(Atomics, ChainedOnesMatchTheModel) {
  check_all([&](const Type& type, Atomic op, const std::vector<Trial>& trials, Bytes& previous) {
    Chain chain;
    std::vector<Value> results;
    for (const Trial& trial : trials) {
      const weft_step step{.struct_size = sizeof(weft_step),
                           .kind = WEFT_STEP_ATOMIC,
                           .op = static_cast<std::uint32_t>(op),
                           .a = {0, trial.offset},
                           .b = {0, trial.operand},
                           .c = {0, trial.expected},
                           .type = type.type};
      EXPECT_EQ(weft_chain_add(chain.handle(), &step, &results.emplace_back().index), WEFT_OK);
    }
    EXPECT_OK(queue.run(subject.region, chain));
    const std::uint64_t width = model::width_of(type.type);
    for (std::size_t index = 0; index < trials.size(); ++index) {
      std::uint64_t result = chain.result(results[index]);
      EXPECT_TRUE(all_zero(bytes_of(result).subspan(width))) << "results are zero-extended";
      copy(std::span(previous).subspan(trials[index].offset), bytes_of(result).first(width));
    }
  });
}

TEST_F(Atomics, CompareSwapOfFloatsComparesBits) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  double previous = 1;
  EXPECT_OK(queue.compare_swap(subject.region, 0, -0.0, 5.0, previous));
  EXPECT_EQ(peek<double>(subject.memory, 0), 0.0);
  EXPECT_OK(queue.store(subject.region, 0, nan));
  EXPECT_OK(queue.compare_swap(subject.region, 0, nan, 5.0, previous));
  EXPECT_EQ(peek<double>(subject.memory, 0), 5.0);
}

TEST_F(Atomics, BitwiseOnesRefuseFloats) {
  for (const Atomic op : {Atomic::bit_and, Atomic::bit_or, Atomic::bit_xor}) {
    EXPECT_ERROR(queue.atomic(subject.region, 0, op, 1.0), invalid_argument);
    EXPECT_ERROR(queue.atomic(subject.region, 0, op, 1.0F), invalid_argument);
    EXPECT_ERROR(error_of([&] { Chain().atomic<double>(op, 0, 1); }), invalid_argument);
  }
  EXPECT_TRUE(all_zero(subject.memory));
}

TEST_F(Atomics, ConcurrentFetchAddsEachSeeADifferentValue) {
  constexpr std::size_t each = 1000;
  std::vector<std::uint32_t> seen(4 * each);
  std::vector<std::jthread> threads;
  for (std::size_t first = 0; first < seen.size(); first += each) {
    threads.emplace_back([&, first] {
      Queue own = runtime.queue();
      for (std::size_t index = first; index < first + each; ++index) {
        EXPECT_OK(own.prepare(Operation::atomic(subject.region, 4, Atomic::add, 1U, &seen[index])));
        if (index % 50 == 0) own.submit();
      }
      for (const Completion& completion : finish_all(own)) EXPECT_OK(completion.error());
    });
  }
  threads.clear();
  std::sort(seen.begin(), seen.end());
  for (std::size_t index = 0; index < seen.size(); ++index) ASSERT_EQ(seen[index], index);
}

}  // namespace
}  // namespace weft::test
