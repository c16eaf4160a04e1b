// Storage for many bookkeeping records of one type.
#pragma once

#include <algorithm>
#include <type_traits>

#include "allocator/bookkeeping.hpp"

namespace weft::allocator {

/// Records keep their address, and giving one back cannot fail. `T` has a member `next` that can point to
/// one.
template <class T>
class Recycler {
 public:
  Recycler() noexcept = default;
  Recycler(const Recycler&) = delete;
  Recycler& operator=(const Recycler&) = delete;
  ~Recycler() {
    static_assert(std::is_trivially_destructible_v<T>);
    while (batches_ != nullptr) give_bookkeeping(std::exchange(batches_, static_cast<T*>(batches_->next)));
  }

  /// Whether the next `count` calls of `take`, at most four, will succeed.
  [[nodiscard]] bool reserve(std::size_t count) noexcept { return idle_count_ >= count || add_batch(); }

  /// A record in its initial state.
  T* take() noexcept {
    --idle_count_;
    return new (std::exchange(idle_, static_cast<T*>(idle_->next))) T;
  }

  void give(T* record) noexcept {
    record->next = std::exchange(idle_, record);
    ++idle_count_;
  }

 private:
  /// The first record of a batch only links it to the others.
  [[gnu::noinline]] bool add_batch() noexcept {
    auto* batch = static_cast<T*>(take_bookkeeping(batch_records_ * sizeof(T)));
    if (batch == nullptr) return false;
    (new (batch) T)->next = batches_;
    batches_ = batch;
    for (std::size_t index = batch_records_ - 1; index != 0; --index) give(new (batch + index) T);
    batch_records_ = std::min<std::size_t>(2 * batch_records_, 64);
    return true;
  }

  T* idle_ = nullptr;
  std::size_t idle_count_ = 0;
  T* batches_ = nullptr;
  std::size_t batch_records_ = 8;
};

}  // namespace weft::allocator
