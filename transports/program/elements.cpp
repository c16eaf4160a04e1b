#include "transports/program/elements.hpp"

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstring>

namespace weft::program {
namespace {

template <class T>
T load(const std::byte* array, std::size_t index) noexcept {
  T value;
  std::memcpy(&value, array + index * sizeof value, sizeof value);
  return value;
}

template <class T>
void store(std::byte* array, std::size_t index, T value) noexcept {
  std::memcpy(array + index * sizeof value, &value, sizeof value);
}

template <class T>
[[gnu::always_inline]] inline T combined(Combine combine, T old, T operand, T comparand) noexcept {
  // Unsigned, so that it wraps.
  using Wide = std::conditional_t<std::integral<T>, std::uint64_t, T>;
  const auto wide = [](T value) { return static_cast<Wide>(value); };
  const auto swap_if = [&](bool condition) { return condition ? operand : old; };
  switch (combine) {
    case Combine::min: return std::min(old, operand);
    case Combine::max: return std::max(old, operand);
    case Combine::sum: return static_cast<T>(wide(old) + wide(operand));
    case Combine::product: return static_cast<T>(wide(old) * wide(operand));
    case Combine::logical_or: return static_cast<T>(old != 0 || operand != 0);
    case Combine::logical_and: return static_cast<T>(old != 0 && operand != 0);
    case Combine::logical_xor: return static_cast<T>((old != 0) != (operand != 0));
    case Combine::write: return operand;
    case Combine::swap_equal: return swap_if(comparand == old);
    case Combine::swap_not_equal: return swap_if(comparand != old);
    case Combine::swap_less_equal: return swap_if(comparand <= old);
    case Combine::swap_less: return swap_if(comparand < old);
    case Combine::swap_greater_equal: return swap_if(comparand >= old);
    case Combine::swap_greater: return swap_if(comparand > old);
    default: break;
  }
  if constexpr (std::integral<T>) {
    if (combine == Combine::bit_or) return static_cast<T>(old | operand);
    if (combine == Combine::bit_and) return static_cast<T>(old & operand);
    if (combine == Combine::bit_xor) return static_cast<T>(old ^ operand);
    if (combine == Combine::swap_masked) return static_cast<T>((operand & comparand) | (old & ~comparand));
  }
  return old;
}

/// Calls `visit` with a value of the element's type.
template <class Visit>
void with_type(Element element, Visit visit) noexcept {
  switch (element) {
    case Element::i8: return visit(std::int8_t{});
    case Element::u8: return visit(std::uint8_t{});
    case Element::i16: return visit(std::int16_t{});
    case Element::u16: return visit(std::uint16_t{});
    case Element::i32: return visit(std::int32_t{});
    case Element::u32: return visit(std::uint32_t{});
    case Element::i64: return visit(std::int64_t{});
    case Element::u64: return visit(std::uint64_t{});
    case Element::f32: return visit(float{});
    case Element::f64: return visit(double{});
  }
}

}  // namespace

void reduce(Element element, Combine combine, std::byte* into, const std::byte* from,
            std::size_t count) noexcept {
  with_type(element, [&]<class T>(T) {
    for (std::size_t i = 0; i < count; ++i)
      store(into, i, combined(combine, load<T>(into, i), load<T>(from, i), T{}));
  });
}

void apply_atomically(Element element, Combine combine, std::byte* elements, const std::byte* operands,
                      const std::byte* comparands, std::byte* previous, std::size_t count) noexcept {
  with_type(element, [&]<class T>(T) {
    const bool aligned = reinterpret_cast<std::uintptr_t>(elements) % sizeof(T) == 0;
    const std::size_t arrays = operands_of(combine);
    for (std::size_t i = 0; i < count; ++i) {
      const T operand = arrays > 0 ? load<T>(operands, i) : T{};
      const T comparand = arrays > 1 ? load<T>(comparands, i) : T{};
      T old{};
      if (aligned) {
        const std::atomic_ref word(reinterpret_cast<T*>(elements)[i]);
        old = word.load();
        while (arrays > 0 && !word.compare_exchange_weak(old, combined(combine, old, operand, comparand))) {
        }
      } else {
        old = load<T>(elements, i);
        if (arrays > 0) store(elements, i, combined(combine, old, operand, comparand));
      }
      if (previous != nullptr) store(previous, i, old);
    }
  });
}

}  // namespace weft::program
