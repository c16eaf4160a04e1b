// Highway compiles this file once for each instruction set, and picks one at the first call.
#include "transports/program/kernels.hpp"

#include <cstring>

// Nothing here gains from the sets between these and the baseline.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "transports/program/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::program::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <std::size_t Size>
HWY_INLINE void move(std::byte* to, const std::byte* from) {
  if constexpr (Size <= 16 || HWY_TARGET == HWY_SCALAR) {
    std::memcpy(to, from, Size);
  } else {
    const hn::CappedTag<std::uint8_t, Size> tag;
    HWY_UNROLL(8)
    for (std::size_t at = 0; at < Size; at += hn::Lanes(tag)) {
      hn::StoreU(hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(from + at)), tag,
                 reinterpret_cast<std::uint8_t*>(to + at));
    }
  }
}

template <std::size_t Size>
void exact(std::byte* to, std::uint64_t to_stride, const std::byte* from, std::uint64_t from_stride,
           std::uint64_t /*block*/, std::uint64_t count) {
  HWY_UNROLL(4)
  for (std::uint64_t i = 0; i < count; ++i) move<Size>(to + i * to_stride, from + i * from_stride);
}

// Blocks between `Size` and twice that, as two moves that overlap in the middle.
template <std::size_t Size>
void two_moves(std::byte* to, std::uint64_t to_stride, const std::byte* from, std::uint64_t from_stride,
               std::uint64_t block, std::uint64_t count) {
  const std::uint64_t tail = block - Size;
  for (std::uint64_t i = 0; i < count; ++i) {
    move<Size>(to + i * to_stride, from + i * from_stride);
    move<Size>(to + i * to_stride + tail, from + i * from_stride + tail);
  }
}

// Small blocks that are packed at the destination are gathered into a vector and stored once.
template <std::size_t Size>
void gathering(std::byte* to, std::uint64_t to_stride, const std::byte* from, std::uint64_t from_stride,
               std::uint64_t block, std::uint64_t count) {
  std::uint64_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  using Lane = hwy::UnsignedFromSize<Size>;
  constexpr std::size_t lanes = 16 / Size;
  const hn::Full128<Lane> tag;
  for (; to_stride == Size && done + lanes <= count; done += lanes) {
    auto vector = hn::Zero(tag);
    HWY_UNROLL(4)
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      Lane value = 0;
      std::memcpy(&value, from + (done + lane) * from_stride, Size);
      vector = hn::InsertLane(vector, lane, value);
    }
    const hn::Full128<std::uint8_t> bytes;
    hn::StoreU(hn::BitCast(bytes, vector), bytes, reinterpret_cast<std::uint8_t*>(to + done * Size));
  }
#endif
  if (done < count) {
    exact<Size>(to + done * to_stride, to_stride, from + done * from_stride, from_stride, block,
                count - done);
  }
}

void large(std::byte* to, std::uint64_t to_stride, const std::byte* from, std::uint64_t from_stride,
           std::uint64_t block, std::uint64_t count) {
  for (std::uint64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, block);
}

template <std::size_t Size>
Kernel choose_from(std::uint64_t block) {
  if constexpr (Size > 256) {
    return large;
  } else {
    if (block >= 2 * Size) return choose_from<2 * Size>(block);
    if (block != Size) return two_moves<Size>;
    if constexpr (Size == 4 || Size == 8) return gathering<Size>;
    return exact<Size>;
  }
}

}  // namespace

Kernel choose(std::uint64_t block) { return block == 0 ? large : choose_from<1>(block); }

}  // namespace weft::program::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::program {

HWY_EXPORT(choose);

Kernel choose_kernel(std::uint64_t block) noexcept { return HWY_DYNAMIC_DISPATCH(choose)(block); }

}  // namespace weft::program
#endif
