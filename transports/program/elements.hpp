// Arithmetic on arrays whose type is known only at run time, for atomics and reductions alike.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::program {

/// The numbers of both cross the wire.
enum class Element : std::uint8_t { i8, u8, i16, u16, i32, u32, i64, u64, f32, f64 };

/// What an element becomes, given an operand. Integers wrap.
enum class Combine : std::uint8_t {
  min,
  max,
  sum,
  product,
  logical_or,
  logical_and,
  bit_or,
  bit_and,
  logical_xor,
  bit_xor,  ///< the last that a reduction can use
  read,
  write,
  // The operand, if a comparand is so to the element.
  swap_equal,
  swap_not_equal,
  swap_less_equal,
  swap_less,
  swap_greater_equal,
  swap_greater,
  swap_masked,  ///< the operand's bits where the comparand's are set
};

/// Either may come from a caller or a peer unchecked.
constexpr bool is_defined(Element element, Combine combine) noexcept {
  using enum Combine;
  const bool bitwise =
      combine == bit_or || combine == bit_and || combine == bit_xor || combine == swap_masked;
  return combine <= swap_masked && element <= (bitwise ? Element::u64 : Element::f64);
}

constexpr std::size_t width_of(Element element) noexcept {
  if (element >= Element::f32) return element == Element::f32 ? 4 : 8;
  return std::size_t{1} << (static_cast<unsigned>(element) / 2);
}

/// How many arrays it takes beside the elements.
constexpr std::size_t operands_of(Combine combine) noexcept {
  return combine == Combine::read ? 0 : combine < Combine::swap_equal ? 1 : 2;
}

// These take a pair that is defined, and arrays of any alignment.

void reduce(Element element, Combine combine, std::byte* into, const std::byte* from,
            std::size_t count) noexcept;

/// Each element that is aligned changes atomically. `previous` may be null.
void apply_atomically(Element element, Combine combine, std::byte* elements, const std::byte* operands,
                      const std::byte* comparands, std::byte* previous, std::size_t count) noexcept;

}  // namespace weft::program
