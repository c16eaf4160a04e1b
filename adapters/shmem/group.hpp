// Collective operations, over a team or an active set.
#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "adapters/shmem/board.hpp"
#include "transports/program/elements.hpp"

namespace weft::shmem {

class Context;

/// How to combine one array of elements into another.
struct Reduction {
  std::size_t element_bytes;
  void (*combine)(std::byte* into, const std::byte* from, std::size_t count);
};

/// Between two barriers each member reads what it needs from the others, so nobody's `dest` is written before
/// it has entered the call. Every member makes the same calls in the same order. They throw weft::Error.
class Group {
 public:
  using Ballot = decltype(SyncWords::ballot);

  /// A team, whose words count on from one barrier to the next.
  Group(Context& context, std::span<const int> members, int self, SyncWords& words,
        std::uint64_t& barriers) noexcept
      : context_(context),
        table_(members.data()),
        size_(static_cast<int>(members.size())),
        self_(self),
        words_(words),
        barriers_(&barriers) {}

  /// An active set, whose words are zeros again after each call.
  static Group of_active_set(Context& context, int start, int log_stride, int size, long* sync);

  int self() const noexcept { return self_; }

  /// Orders this PE's earlier stores before every member's later loads.
  void barrier() const;

  void broadcast(void* dest, const void* source, std::size_t size, int root, bool to_root_too) const;
  void collect(void* dest, const void* source, std::size_t size, bool sizes_differ) const;
  /// Each member gets `count` elements from each. The strides count elements.
  void exchange(void* dest, const void* source, std::ptrdiff_t dest_stride, std::ptrdiff_t source_stride,
                std::size_t count, std::size_t element_bytes) const;
  /// Combines in the order of the members, so all get the same bits. `dest` may be `source`.
  void reduce(void* dest, const void* source, std::size_t count, const Reduction& reduction) const;

  /// The maximum, or the bitwise or, of each word.
  Ballot vote(program::Combine combine, const Ballot& own) const;

 private:
  Group(Context& context, int start, int stride, int size, int self, SyncWords& words) noexcept
      : context_(context), start_(start), stride_(stride), size_(size), self_(self), words_(words) {}

  int pe_of(int member) const noexcept {
    return table_ != nullptr ? table_[member] : start_ + member * stride_;
  }
  /// Each member starts with itself, so that they do not all ask the same one at once.
  int in_turn(std::int64_t step) const noexcept { return static_cast<int>((self_ + step) % size_); }
  bool has_left(int pe) const;
  void fetch(void* dest, const void* source, std::size_t size, int member) const;
  void finish() const;
  void reduce_share(std::byte* dest, const std::byte* source, std::size_t size,
                    const Reduction& reduction) const;

  Context& context_;
  const int* table_ = nullptr;
  int start_ = 0;
  int stride_ = 0;
  int size_;
  int self_;
  SyncWords& words_;
  std::uint64_t* barriers_ = nullptr;
};

template <class T>
constexpr program::Element element_of() noexcept {
  if constexpr (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? program::Element::f32 : program::Element::f64;
  return static_cast<program::Element>(2 * std::countr_zero(sizeof(T)) + std::is_unsigned_v<T>);
}

template <class T, program::Combine combine>
void combine_as(std::byte* into, const std::byte* from, std::size_t count) noexcept {
  using enum program::Combine;
  if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= 8) {
    program::reduce(element_of<T>(), combine, into, from, count);
  } else {
    // Long doubles and complex numbers, which no transport knows.
    for (std::size_t i = 0; i < count; ++i) {
      T& result = reinterpret_cast<T*>(into)[i];
      const T next = reinterpret_cast<const T*>(from)[i];
      if constexpr (combine == sum) result += next;
      if constexpr (combine == product) result *= next;
      if constexpr (combine == min) result = std::min(result, next);
      if constexpr (combine == max) result = std::max(result, next);
    }
  }
}

template <class T, program::Combine combine>
inline constexpr Reduction reduction_of{sizeof(T), combine_as<T, combine>};

}  // namespace weft::shmem
