#pragma once

#include <weft/c/queue.h>

#include <weft/chain.hpp>
#include <weft/layout.hpp>
#include <weft/region.hpp>

namespace weft {

/// Counts ended operations in place of completions: `succeeded` and `failed`. Start it as `Counter
/// counter{}`.
using Counter = weft_counter;

/// What became of an operation's writes.
enum class Outcome {
  applied = WEFT_APPLIED,
  not_applied = WEFT_NOT_APPLIED,  ///< of a chain: from the failed step on
  unknown = WEFT_OUTCOME_UNKNOWN,  ///< but none lands after a later operation of the same queue on that path
};

/// The end of an operation.
class Completion {
 public:
  Completion() noexcept = default;
  explicit Completion(weft_completion raw) noexcept : raw_(raw) {}

  std::uint64_t tag() const noexcept { return raw_.tag; }
  std::error_code error() const noexcept { return detail::to_error(raw_.status); }
  Outcome outcome() const noexcept { return static_cast<Outcome>(raw_.outcome); }
  /// Of a chain that failed at a step.
  unsigned step() const noexcept { return raw_.step; }

 private:
  weft_completion raw_{};
};

/// An operation for Queue::prepare, as in `Operation::put(region, 0, bytes).tag(7)`. It refers to its
/// region, buffer, layouts, chain and counter, which must stay valid until it has ended.
class Operation {
 public:
  static Operation get(const Region& region, std::uint64_t offset, std::span<std::byte> buffer) noexcept {
    return {WEFT_OP_GET, region, offset, buffer};
  }
  static Operation put(const Region& region, std::uint64_t offset,
                       std::span<const std::byte> bytes) noexcept {
    return {WEFT_OP_PUT, region, offset, bytes};
  }

  /// `previous`, if not null, gets the word's value before the operation.
  template <Word T>
  static Operation atomic(const Region& region, std::uint64_t offset, Atomic op, T operand,
                          std::type_identity_t<T>* previous = nullptr,
                          std::type_identity_t<T> expected = {}) noexcept {
    Operation operation(WEFT_OP_ATOMIC, region, offset,
                        std::as_bytes(std::span(previous, previous == nullptr ? 0 : 1)));
    operation.raw_.atomic = static_cast<weft_atomic>(op);
    operation.raw_.type = detail::type_of<T>();
    operation.raw_.operand = detail::to_bits(operand);
    operation.raw_.expected = detail::to_bits(expected);
    return operation;
  }

  static Operation run(const Region& region, Chain& chain) noexcept {
    Operation operation(WEFT_OP_CHAIN, region, 0, {});
    operation.raw_.chain = chain.handle();
    return operation;
  }

  static Operation send(const Region& region, std::span<const std::byte> message) noexcept {
    return {WEFT_OP_SEND, region, 0, message};
  }

  /// Covers only writes that have completed, so fence it behind those that have not.
  static Operation persist(const Region& region, std::uint64_t offset, std::uint64_t size) noexcept {
    return on_range(WEFT_OP_PERSIST, region, offset, size);
  }

  /// Of a block region: the range reads as zeros, and no zeros travel.
  static Operation zero(const Region& region, std::uint64_t offset, std::uint64_t size) noexcept {
    return on_range(WEFT_OP_ZERO, region, offset, size);
  }
  /// Of a block region: the whole blocks within the range are no longer needed, and may then hold anything.
  static Operation discard(const Region& region, std::uint64_t offset, std::uint64_t size) noexcept {
    return on_range(WEFT_OP_DISCARD, region, offset, size);
  }

  /// Of a get or a put: which bytes of the region, counted from the offset.
  Operation& region_layout(const Layout& layout) noexcept {
    raw_.region_layout = layout.handle();
    return *this;
  }
  /// Of a get or a put: which bytes of the buffer.
  Operation& buffer_layout(const Layout& layout) noexcept {
    raw_.buffer_layout = layout.handle();
    return *this;
  }
  /// A temporary would be gone before the operation starts.
  Operation& region_layout(const Layout&&) = delete;
  Operation& buffer_layout(const Layout&&) = delete;
  /// Comes back in the completion.
  Operation& tag(std::uint64_t tag) noexcept {
    raw_.tag = tag;
    return *this;
  }
  /// Success is counted and gives no completion. Failure is counted and gives one.
  Operation& count(Counter& counter) noexcept {
    raw_.counter = &counter;
    return *this;
  }
  /// Starts when every operation prepared before it has ended, on whatever region. It ends with
  /// Errc::cancelled if one of those failed and had not been reaped when this one was prepared.
  Operation& fenced() noexcept {
    raw_.flags |= WEFT_FENCED;
    return *this;
  }

  const weft_op& raw() const noexcept { return raw_; }

 private:
  static Operation on_range(weft_op_kind kind, const Region& region, std::uint64_t offset,
                            std::uint64_t size) noexcept {
    Operation operation(kind, region, offset, {});
    operation.raw_.size = size;
    return operation;
  }

  Operation(weft_op_kind kind, const Region& region, std::uint64_t offset,
            std::span<const std::byte> buffer) noexcept {
    // Field by field: GCC zeroes a struct of this size with a string instruction, which takes 10 ns to start.
    static_assert(sizeof raw_ == 112, "set the new field below");
    raw_.struct_size = sizeof raw_;
    raw_.kind = kind;
    raw_.flags = 0;
    raw_.region = region.handle();
    raw_.offset = offset;
    raw_.buffer = const_cast<std::byte*>(buffer.data());
    raw_.size = buffer.size();
    raw_.region_layout = raw_.buffer_layout = nullptr;
    raw_.chain = nullptr;
    raw_.atomic = WEFT_ATOMIC_LOAD;
    raw_.type = WEFT_U64;
    raw_.operand = raw_.expected = raw_.tag = 0;
    raw_.counter = nullptr;
  }

  weft_op raw_;
};

}  // namespace weft
