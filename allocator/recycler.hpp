// Storage for bookkeeping records.
#pragma once

#include <deque>
#include <memory>

namespace weft::allocator {

/// Records keep their address, and giving one back cannot fail. `T` has a member `T* next`.
template <class T>
class Recycler {
 public:
  /// Makes sure that the next `count` calls of `take` succeed. Throws std::bad_alloc.
  void reserve(std::size_t count) {
    while (idle_count_ < count) give(&records_.emplace_back());
  }

  /// A record in its initial state.
  T* take() noexcept {
    T* record = idle_;
    idle_ = record->next;
    --idle_count_;
    return std::construct_at(record);
  }

  void give(T* record) noexcept {
    record->next = idle_;
    idle_ = record;
    ++idle_count_;
  }

 private:
  std::deque<T> records_;
  T* idle_ = nullptr;
  std::size_t idle_count_ = 0;
};

}  // namespace weft::allocator
