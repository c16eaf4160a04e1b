#include "transports/program/word.hpp"

#include <atomic>
#include <weft/types.hpp>

namespace weft::program {
namespace {

using detail::from_bits;

template <class Visitor>
auto with_type(unsigned type, Visitor visit) noexcept {
  switch (type) {
    case WEFT_U64: return visit(std::uint64_t{});
    case WEFT_I64: return visit(std::int64_t{});
    case WEFT_F64: return visit(double{});
    case WEFT_U32: return visit(std::uint32_t{});
    case WEFT_I32: return visit(std::int32_t{});
    default: return visit(float{});
  }
}

// For what no processor has as one instruction.
template <class T, class Change>
detail::Bits<T> update(std::atomic_ref<detail::Bits<T>> word, Change change) noexcept {
  auto seen = word.load();
  while (!word.compare_exchange_weak(seen, std::bit_cast<detail::Bits<T>>(change(from_bits<T>(seen))))) {
  }
  return seen;
}

template <class T, class Bits = detail::Bits<T>>
Bits apply(std::atomic_ref<Bits> word, unsigned op, Bits bits, Bits expected) noexcept {
  const T operand = from_bits<T>(bits);
  switch (op) {
    case WEFT_ATOMIC_LOAD: return word.load();
    case WEFT_ATOMIC_EXCHANGE: return word.exchange(bits);
    case WEFT_ATOMIC_COMPARE_SWAP: word.compare_exchange_strong(expected, bits); return expected;
    case WEFT_ATOMIC_AND: return word.fetch_and(bits);
    case WEFT_ATOMIC_OR: return word.fetch_or(bits);
    case WEFT_ATOMIC_XOR: return word.fetch_xor(bits);
    case WEFT_ATOMIC_MIN: return update<T>(word, [=](T now) { return operand < now ? operand : now; });
    case WEFT_ATOMIC_MAX: return update<T>(word, [=](T now) { return operand > now ? operand : now; });
    default:
      if constexpr (std::floating_point<T>) {
        return update<T>(word, [=](T now) { return now + operand; });
      } else {
        return word.fetch_add(bits);
      }
  }
}

}  // namespace

bool holds_as(unsigned type, std::uint64_t left, unsigned compare, std::uint64_t right) noexcept {
  return with_type(type, [=]<class T>(T) { return holds(from_bits<T>(left), compare, from_bits<T>(right)); });
}

std::uint64_t apply_atomic(std::byte* word, unsigned op, unsigned type, std::uint64_t operand,
                           std::uint64_t expected) noexcept {
  return with_type(type, [=]<class T>(T) -> std::uint64_t {
    using Bits = detail::Bits<T>;
    return apply<T>(std::atomic_ref(*reinterpret_cast<Bits*>(word)), op, static_cast<Bits>(operand),
                    static_cast<Bits>(expected));
  });
}

}  // namespace weft::program
