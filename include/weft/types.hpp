// The small vocabulary that the rest of the interface shares.
#pragma once

#include <weft/c/chain.h>
#include <weft/c/region.h>

#include <bit>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <type_traits>

namespace weft {

/// How a region is reached.
enum class Path {
  mapped = WEFT_PATH_MAPPED,
  fabric = WEFT_PATH_FABRIC,
  verbs = WEFT_PATH_VERBS,
  nvme = WEFT_PATH_NVME,
};

/// What memory should be best at.
enum class Tier {
  any = WEFT_TIER_ANY,
  latency = WEFT_TIER_LATENCY,
  bandwidth = WEFT_TIER_BANDWIDTH,
  capacity = WEFT_TIER_CAPACITY,
  persistent = WEFT_TIER_PERSISTENT,
};

/// Each yields the word's previous value.
enum class Atomic {
  load = WEFT_ATOMIC_LOAD,
  exchange = WEFT_ATOMIC_EXCHANGE,
  compare_swap = WEFT_ATOMIC_COMPARE_SWAP,
  add = WEFT_ATOMIC_ADD,
  bit_and = WEFT_ATOMIC_AND,
  bit_or = WEFT_ATOMIC_OR,
  bit_xor = WEFT_ATOMIC_XOR,
  min = WEFT_ATOMIC_MIN,
  max = WEFT_ATOMIC_MAX,
};

enum class Compare {
  equal = WEFT_EQUAL,
  not_equal = WEFT_NOT_EQUAL,
  less = WEFT_LESS,
  less_equal = WEFT_LESS_EQUAL,
  greater = WEFT_GREATER,
  greater_equal = WEFT_GREATER_EQUAL,
};

/// What atomics work on: 32- and 64-bit integers, binary32 and binary64.
template <class T>
concept Word = std::is_arithmetic_v<T> &&(sizeof(T) == 4 || sizeof(T) == 8);

/// As a time-out: wait for as long as it takes.
inline constexpr std::chrono::nanoseconds forever = std::chrono::nanoseconds::max();

inline namespace literals {

constexpr std::uint64_t operator""_KiB(unsigned long long count) { return count << 10; }
constexpr std::uint64_t operator""_MiB(unsigned long long count) { return count << 20; }
constexpr std::uint64_t operator""_GiB(unsigned long long count) { return count << 30; }
constexpr std::uint64_t operator""_TiB(unsigned long long count) { return count << 40; }

}  // namespace literals

namespace detail {

template <auto End>
struct Ender {
  template <class T>
  void operator()(T* handle) const noexcept {
    End(handle);
  }
};

/// The owner of a C handle that `End` ends.
template <class T, auto End>
using Handle = std::unique_ptr<T, Ender<End>>;

template <Word T>
using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

template <Word T>
constexpr std::uint64_t to_bits(T value) noexcept {
  return std::bit_cast<Bits<T>>(value);
}

template <Word T>
constexpr T from_bits(std::uint64_t bits) noexcept {
  return std::bit_cast<T>(static_cast<Bits<T>>(bits));
}

template <Word T>
constexpr weft_type type_of() noexcept {
  if constexpr (std::floating_point<T>) return sizeof(T) == 8 ? WEFT_F64 : WEFT_F32;
  if constexpr (std::signed_integral<T>) return sizeof(T) == 8 ? WEFT_I64 : WEFT_I32;
  return sizeof(T) == 8 ? WEFT_U64 : WEFT_U32;
}

constexpr std::uint64_t to_ns(std::chrono::nanoseconds time) noexcept {
  if (time == forever) return WEFT_FOREVER;
  return time.count() < 0 ? 0 : static_cast<std::uint64_t>(time.count());
}

/// A C struct with every field at its default.
template <class T>
constexpr T sized() noexcept {
  T value{};
  value.struct_size = sizeof(T);
  return value;
}

}  // namespace detail
}  // namespace weft
