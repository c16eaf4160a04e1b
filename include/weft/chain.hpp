#pragma once

#include <weft/c/chain.h>

#include <cstddef>
#include <span>
#include <weft/error.hpp>
#include <weft/types.hpp>

namespace weft {

/// An argument of a chain or the result of one of its steps: a 64-bit word, known when the chain runs.
struct Value {
  weft_value index = 0;
};

/// An offset or operand of a step: a constant, a Value, or their sum, as in `node + 8`.
class Operand {
 public:
  template <std::integral T>
  constexpr Operand(T constant) noexcept : raw_{0, static_cast<std::uint64_t>(constant)} {}
  constexpr Operand(Value value, std::uint64_t plus = 0) noexcept : raw_{value.index, plus} {}

  constexpr weft_operand raw() const noexcept { return raw_; }

 private:
  weft_operand raw_;
};

constexpr Operand operator+(Operand base, std::uint64_t plus) noexcept {
  return {Value{base.raw().value}, base.raw().constant + plus};
}
constexpr Operand operator-(Operand base, std::uint64_t minus) noexcept { return base + (0 - minus); }

/// An unsigned comparison that the chain makes when it runs, as in `node != 0`.
struct Condition {
  Operand left;
  Compare compare;
  Operand right;
};

constexpr Condition operator==(Operand a, Operand b) noexcept { return {a, Compare::equal, b}; }
constexpr Condition operator!=(Operand a, Operand b) noexcept { return {a, Compare::not_equal, b}; }
constexpr Condition operator<(Operand a, Operand b) noexcept { return {a, Compare::less, b}; }
constexpr Condition operator<=(Operand a, Operand b) noexcept { return {a, Compare::less_equal, b}; }
constexpr Condition operator>(Operand a, Operand b) noexcept { return {a, Compare::greater, b}; }
constexpr Condition operator>=(Operand a, Operand b) noexcept { return {a, Compare::greater_equal, b}; }

enum class Arithmetic {
  add = WEFT_ADD,
  subtract = WEFT_SUBTRACT,
  multiply = WEFT_MULTIPLY,
  bit_and = WEFT_AND,
  bit_or = WEFT_OR,
  bit_xor = WEFT_XOR,
  shift_left = WEFT_SHIFT_LEFT,
  shift_right = WEFT_SHIFT_RIGHT,
};

/// Steps on one region that run in order next to the memory, in one round trip. A failed step cancels
/// those after it; those before it stand. Steps are numbered from 0, and `when` and `repeat` each take
/// one before their body and one after it.
///
/// A chain holds its own arguments and results, so it belongs to one thread and is in at most one
/// outstanding operation. Its buffers must be valid whenever it runs.
class Chain {
 public:
  Chain() {
    weft_chain* handle = nullptr;
    detail::check(weft_chain_create(&handle));
    handle_.reset(handle);
  }

  /// A value that `set` can change between runs.
  Value argument(std::uint64_t initial = 0) {
    Value value;
    detail::check(weft_chain_argument(handle(), initial, &value.index));
    return value;
  }
  void set(Value argument, std::uint64_t value) {
    detail::check(weft_chain_set(handle(), argument.index, value));
  }

  /// These two return the step's number, for `rebind`.
  unsigned get(Operand offset, std::span<std::byte> buffer) {
    return transfer(WEFT_STEP_GET, offset, buffer);
  }
  unsigned put(Operand offset, std::span<const std::byte> bytes) {
    return transfer(WEFT_STEP_PUT, offset, bytes);
  }
  /// Points a get or a put at another buffer of the same size, which must be writable for a get.
  void rebind(unsigned step, std::span<const std::byte> buffer) {
    detail::check(weft_chain_rebind(handle(), step, const_cast<std::byte*>(buffer.data()), buffer.size()));
  }

  /// `width` is 1, 2, 4 or 8 bytes. Both are atomic where the offset is a multiple of it.
  Value load(Operand offset, unsigned width = 8) { return add(step(WEFT_STEP_LOAD, offset, 0, width)); }
  void store(Operand offset, Operand value, unsigned width = 8) {
    add(step(WEFT_STEP_STORE, offset, value, width));
  }

  /// Operands and the result are the bits of a `T`, zero-extended.
  template <Word T = std::uint64_t>
  Value atomic(Atomic op, Operand offset, Operand operand = 0, Operand expected = 0) {
    weft_step raw = step(WEFT_STEP_ATOMIC, offset, operand);
    raw.op = static_cast<std::uint32_t>(op);
    raw.type = detail::type_of<T>();
    raw.c = expected.raw();
    return add(raw);
  }
  Value fetch_add(Operand offset, Operand amount) { return atomic(Atomic::add, offset, amount); }
  Value compare_swap(Operand offset, Operand expected, Operand desired) {
    return atomic(Atomic::compare_swap, offset, desired, expected);
  }

  /// The steps after it start only when the `size` bytes at `offset` would survive a crash.
  void persist(Operand offset, Operand size) { add(step(WEFT_STEP_PERSIST, offset, size)); }

  Value compute(Operand left, Arithmetic op, Operand right) {
    weft_step raw = step(WEFT_STEP_COMPUTE, left, right);
    raw.op = static_cast<std::uint32_t>(op);
    return add(raw);
  }
  /// Changes a value for the rest of the run: the way that one turn of a repeat feeds the next.
  void assign(Value target, Operand value) { add(step(WEFT_STEP_ASSIGN, target, value)); }

  /// Fails the chain with Errc::condition_failed unless the condition holds.
  void require(Condition condition) { test(WEFT_STEP_REQUIRE, condition); }
  /// Ends the chain, successfully, if the condition holds.
  void stop_if(Condition condition) { test(WEFT_STEP_STOP_IF, condition); }

  /// The steps that `body` adds run only if the condition holds.
  template <std::invocable Body>
  void when(Condition condition, Body&& body) {
    test(WEFT_STEP_WHEN, condition);
    body();
    add(step(WEFT_STEP_END, 0, 0));
  }

  /// The steps that `body` adds run `bound` times. If they have a `break_if`, reaching the bound fails
  /// the chain with Errc::repeat_exhausted.
  template <std::invocable Body>
  void repeat(std::uint64_t bound, Body&& body) {
    add(step(WEFT_STEP_REPEAT, 0, 0, bound));
    body();
    add(step(WEFT_STEP_END, 0, 0));
  }
  void break_if(Condition condition) { test(WEFT_STEP_BREAK_IF, condition); }

  /// A value as the last run left it, also if that run failed at a step.
  std::uint64_t result(Value value) const noexcept { return weft_chain_result(handle(), value.index); }
  /// The number of steps, which is also the next step's number.
  unsigned size() const noexcept { return weft_chain_size(handle()); }

  weft_chain* handle() const noexcept { return handle_.get(); }

 private:
  static weft_step step(weft_step_kind kind, Operand a, Operand b, std::uint64_t size = 0) noexcept {
    auto raw = detail::sized<weft_step>();
    raw.kind = kind;
    raw.a = a.raw();
    raw.b = b.raw();
    raw.size = size;
    return raw;
  }

  Value add(const weft_step& raw) {
    Value value;
    detail::check(weft_chain_add(handle(), &raw, &value.index));
    return value;
  }

  unsigned transfer(weft_step_kind kind, Operand offset, std::span<const std::byte> buffer) {
    weft_step raw = step(kind, offset, 0, buffer.size());
    raw.buffer = const_cast<std::byte*>(buffer.data());
    add(raw);
    return size() - 1;
  }

  void test(weft_step_kind kind, Condition condition) {
    weft_step raw = step(kind, condition.left, condition.right);
    raw.op = static_cast<std::uint32_t>(condition.compare);
    add(raw);
  }

  detail::Handle<weft_chain, weft_chain_destroy> handle_;
};

}  // namespace weft
