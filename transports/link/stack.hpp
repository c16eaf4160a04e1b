// A fixed number of idle things.
#pragma once

#include <array>
#include <cstddef>

namespace weft::link {

/// Hands out the most recently used first, whose memory is warm.
template <class T, std::size_t Count>
class Stack {
 public:
  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  bool full() const noexcept { return size_ == Count; }
  T* top() const noexcept { return items_[size_ - 1]; }
  T* pop() noexcept { return items_[--size_]; }
  void push(T* item) noexcept { items_[size_++] = item; }

 private:
  std::array<T*, Count> items_{};
  std::size_t size_ = 0;
};

}  // namespace weft::link
