// Operations on one word, whose type is known only at run time. Values are its bits, zero-extended.
#pragma once

#include <weft/c/chain.h>

#include <cstddef>
#include <cstdint>

namespace weft::program {

/// The arguments are plain numbers because they may come from a caller or a peer unchecked.
constexpr bool is_type(unsigned type) noexcept { return type <= WEFT_F32; }
constexpr bool is_compare(unsigned compare) noexcept { return compare <= WEFT_GREATER_EQUAL; }
constexpr bool is_arithmetic(unsigned op) noexcept { return op <= WEFT_SHIFT_RIGHT; }
constexpr bool is_width(std::uint64_t width) noexcept {
  return width == 1 || width == 2 || width == 4 || width == 8;
}
constexpr bool is_atomic(unsigned op, unsigned type) noexcept {
  const bool bitwise = op == WEFT_ATOMIC_AND || op == WEFT_ATOMIC_OR || op == WEFT_ATOMIC_XOR;
  return op <= WEFT_ATOMIC_MAX && is_type(type) && !(bitwise && (type == WEFT_F64 || type == WEFT_F32));
}

constexpr unsigned width_of(unsigned type) noexcept { return type <= WEFT_F64 ? 8 : 4; }

template <class T>
constexpr bool holds(T left, unsigned compare, T right) noexcept {
  switch (compare) {
    case WEFT_EQUAL: return left == right;
    case WEFT_NOT_EQUAL: return left != right;
    case WEFT_LESS: return left < right;
    case WEFT_LESS_EQUAL: return left <= right;
    case WEFT_GREATER: return left > right;
    default: return left >= right;
  }
}

bool holds_as(unsigned type, std::uint64_t left, unsigned compare, std::uint64_t right) noexcept;

/// Applies a valid atomic to an aligned word, and returns the word's previous value.
std::uint64_t apply_atomic(std::byte* word, unsigned op, unsigned type, std::uint64_t operand,
                           std::uint64_t expected) noexcept;

}  // namespace weft::program
