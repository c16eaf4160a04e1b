#pragma once

#include <weft/c/queue.h>

#include <weft/operation.hpp>

namespace weft {

/// `messages`, `one_sided`, `round_trips` and `wire_bytes` since the queue was made.
using QueueStats = weft_queue_stats;

/// One thread's operations. Each ends exactly once, also when its peer dies or falls silent, and after
/// that weft never touches its buffer. The destructor waits for those that were submitted.
class Queue {
 public:
  /// Takes over a handle from the C interface.
  explicit Queue(weft_queue* handle) noexcept : handle_(handle) {}

  // Blocking calls. When one returns, its writes are visible to every other holder.

  std::error_code get(const Region& region, std::uint64_t offset, std::span<std::byte> buffer) noexcept {
    return detail::to_error(weft_get(handle(), region.handle(), offset, buffer.data(), buffer.size()));
  }
  std::error_code put(const Region& region, std::uint64_t offset, std::span<const std::byte> bytes) noexcept {
    return detail::to_error(weft_put(handle(), region.handle(), offset, bytes.data(), bytes.size()));
  }

  /// The bytes lie in the region as `layout` says, and packed in the buffer.
  std::error_code get(const Region& region, std::uint64_t offset, const Layout& layout,
                      std::span<std::byte> buffer) noexcept {
    return execute(Operation::get(region, offset, buffer).region_layout(layout));
  }
  std::error_code put(const Region& region, std::uint64_t offset, const Layout& layout,
                      std::span<const std::byte> bytes) noexcept {
    return execute(Operation::put(region, offset, bytes).region_layout(layout));
  }

  /// A layout on each side. They move equally many bytes, in whatever blocks.
  std::error_code get(const Region& region, std::uint64_t offset, const Layout& layout,
                      std::span<std::byte> buffer, const Layout& buffer_layout) noexcept {
    return execute(Operation::get(region, offset, buffer).region_layout(layout).buffer_layout(buffer_layout));
  }
  std::error_code put(const Region& region, std::uint64_t offset, const Layout& layout,
                      std::span<const std::byte> bytes, const Layout& buffer_layout) noexcept {
    return execute(Operation::put(region, offset, bytes).region_layout(layout).buffer_layout(buffer_layout));
  }

  std::error_code run(const Region& region, Chain& chain) noexcept {
    return detail::to_error(weft_run(handle(), region.handle(), chain.handle()));
  }

  /// Makes what has been written to the range survive a crash or a loss of power. Gives Errc::unsupported
  /// unless the region is persistent, or a block region, where it is a flush.
  std::error_code persist(const Region& region, std::uint64_t offset, std::uint64_t size) noexcept {
    return detail::to_error(weft_persist(handle(), region.handle(), offset, size));
  }

  /// Applies `op` to the aligned word at `offset`. `previous`, if not null, gets its value before.
  template <Word T>
  std::error_code atomic(const Region& region, std::uint64_t offset, Atomic op, T operand,
                         std::type_identity_t<T>* previous = nullptr,
                         std::type_identity_t<T> expected = {}) noexcept {
    if (atomic_in_place(region, offset, op, operand, previous, expected)) return detail::to_error(WEFT_OK);
    return execute(Operation::atomic(region, offset, op, operand, previous, expected));
  }
  template <Word T>
  std::error_code load(const Region& region, std::uint64_t offset, T& value) noexcept {
    return atomic(region, offset, Atomic::load, T{}, &value);
  }
  template <Word T>
  std::error_code store(const Region& region, std::uint64_t offset, T value) noexcept {
    return atomic<T>(region, offset, Atomic::exchange, value);
  }
  template <Word T>
  std::error_code fetch_add(const Region& region, std::uint64_t offset, std::type_identity_t<T> amount,
                            T& previous) noexcept {
    return atomic<T>(region, offset, Atomic::add, amount, &previous);
  }
  /// The word was swapped if `previous` has the bits of `expected`.
  template <Word T>
  std::error_code compare_swap(const Region& region, std::uint64_t offset, std::type_identity_t<T> expected,
                               std::type_identity_t<T> desired, T& previous) noexcept {
    return atomic<T>(region, offset, Atomic::compare_swap, desired, &previous, expected);
  }

  /// Waits until the word at `offset` compares so with `value`, advancing the queue meanwhile.
  template <Word T>
  std::error_code wait_until(const Region& region, std::uint64_t offset, Compare compare, T value,
                             std::chrono::nanoseconds timeout = forever) noexcept {
    return detail::to_error(weft_wait_until(handle(), region.handle(), offset, detail::type_of<T>(),
                                            static_cast<weft_compare>(compare), detail::to_bits(value),
                                            detail::to_ns(timeout), nullptr));
  }

  /// The operand's type is the word's, so a bare `0` would mean 32 bits. Write `std::uint64_t{0}`, or
  /// name the type, as in `store<std::int32_t>`.
  std::error_code atomic(const Region&, std::uint64_t, Atomic, int) = delete;
  std::error_code store(const Region&, std::uint64_t, int) = delete;
  std::error_code wait_until(const Region&, std::uint64_t, Compare, int,
                             std::chrono::nanoseconds = {}) = delete;

  /// Sends up to Region::max_message bytes to the process that exposes the region.
  std::error_code send(const Region& region, std::span<const std::byte> message) noexcept {
    return execute(Operation::send(region, message));
  }

  /// Runs any operation to its end, ahead of those that are only prepared.
  std::error_code execute(const Operation& operation) noexcept {
    return detail::to_error(weft_execute(handle(), &operation.raw()));
  }
  /// The outcome and the step of the last blocking call that failed.
  Completion last_failure() const noexcept { return Completion(weft_last_failure(handle())); }

  // Prepare, submit, reap. Operations are unordered unless fenced, and advance only inside calls on the
  // queue.

  /// Gives Errc::busy at the queue's depth. Whatever is wrong with the operation comes in its completion.
  std::error_code prepare(const Operation& operation) noexcept {
    return detail::to_error(weft_prepare(handle(), &operation.raw()));
  }
  void submit() noexcept { weft_submit(handle()); }
  /// Takes completions, waiting until it has `at_least` or no submitted operation is left.
  std::size_t reap(std::span<Completion> completions, std::size_t at_least = 0) noexcept {
    static_assert(sizeof(Completion) == sizeof(weft_completion) && std::is_standard_layout_v<Completion>);
    return weft_reap(handle(), reinterpret_cast<weft_completion*>(completions.data()), completions.size(),
                     at_least);
  }
  /// Submits, then waits until `total` of the counter's operations have ended, or none is left.
  void wait(const Counter& counter, std::uint64_t total) noexcept {
    weft_wait_counter(handle(), &counter, total);
  }
  /// Submits, then waits until every operation has ended. Their completions stay to be reaped.
  void drain() noexcept { weft_wait_counter(handle(), nullptr, 0); }

  /// A descriptor that polls readable when it is time to reap. Call it before each sleep.
  int arm() noexcept { return weft_queue_arm(handle()); }

  QueueStats stats() const noexcept {
    auto stats = detail::sized<QueueStats>();
    weft_queue_query(handle(), &stats);
    return stats;
  }

  weft_queue* handle() const noexcept { return handle_.get(); }

 private:
  // The atomics that are one instruction, on a mapped region.
  template <Word T>
  bool atomic_in_place(const Region& region, std::uint64_t offset, Atomic op, T operand, T* previous,
                       T expected) noexcept {
    using Bits = detail::Bits<T>;
    const auto* view = reinterpret_cast<const weft_view*>(region.handle());
    const bool simple = op == Atomic::load || op == Atomic::exchange || op == Atomic::compare_swap ||
                        (op == Atomic::add && std::integral<T>);
    if (!simple || offset % sizeof(T) != 0 ||
        !weft_enter(handle(), view, op != Atomic::load, offset, sizeof(T)))
      return false;

    auto* word = reinterpret_cast<Bits*>(view->base + offset);
    const auto bits = std::bit_cast<Bits>(operand);
    auto seen = std::bit_cast<Bits>(expected);
    if (op == Atomic::load) {
      seen = __atomic_load_n(word, __ATOMIC_SEQ_CST);
    } else if (op == Atomic::exchange) {
      seen = __atomic_exchange_n(word, bits, __ATOMIC_SEQ_CST);
    } else if (op == Atomic::compare_swap) {
      __atomic_compare_exchange_n(word, &seen, bits, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    } else {
      seen = __atomic_fetch_add(word, bits, __ATOMIC_SEQ_CST);
    }
    weft_leave(handle());
    if (previous != nullptr) *previous = std::bit_cast<T>(seen);
    return true;
  }

  detail::Handle<weft_queue, weft_queue_destroy> handle_;
};

}  // namespace weft
