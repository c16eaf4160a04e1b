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

// Eight blocks a turn. A stride that is a constant costs no register and no addition.
template <class Move>
HWY_INLINE void each_block(std::byte* to, std::uint64_t to_stride, const std::byte* from,
                           std::uint64_t from_stride, std::uint64_t count, Move move_block) {
  for (; count >= 8; count -= 8) {
    HWY_UNROLL(2)
    for (int half = 0; half < 2; ++half, to += 4 * to_stride, from += 4 * from_stride) {
      HWY_UNROLL(4)
      for (std::uint64_t i = 0; i < 4; ++i) move_block(to + i * to_stride, from + i * from_stride);
    }
  }
  for (std::uint64_t i = 0; i < count; ++i) move_block(to + i * to_stride, from + i * from_stride);
}

// Blocks between `Size` and twice that are two moves, which overlap in the middle.
template <std::size_t Size, std::size_t Tail = Size>
struct TwoMoves {
  std::uint64_t block;

  HWY_INLINE void operator()(std::byte* to, const std::byte* from) const {
    move<Size>(to, from);
    move<Tail>(to + block - Tail, from + block - Tail);
  }
};

template <std::size_t Size>
struct OneMove {
  HWY_INLINE void operator()(std::byte* to, const std::byte* from) const { move<Size>(to, from); }
};

#if HWY_TARGET != HWY_SCALAR
// Packs every other lane, as of complex numbers or stereo sound, and returns how many it packed.
template <std::size_t Size>
HWY_INLINE std::uint64_t pack_alternate(std::byte* to, const std::byte* from, std::uint64_t count) {
  std::uint64_t done = 0;
  const hn::ScalableTag<hwy::UnsignedFromSize<Size>> tag;
  const hn::Repartition<std::uint8_t, decltype(tag)> bytes;
  const std::size_t lanes = hn::Lanes(tag);
  // A vector also reads the gap after its last block, so the very last block is left to the caller.
  HWY_UNROLL(4)
  for (; done + lanes < count; done += lanes) {
    const auto* const source = reinterpret_cast<const std::uint8_t*>(from + 2 * done * Size);
    const auto low = hn::BitCast(tag, hn::LoadU(bytes, source));
    const auto high = hn::BitCast(tag, hn::LoadU(bytes, source + lanes * Size));
    hn::StoreU(hn::BitCast(bytes, hn::ConcatEven(tag, high, low)), bytes,
               reinterpret_cast<std::uint8_t*>(to + done * Size));
  }
  return done;
}
#endif

template <std::size_t Size, class Move>
HWY_INLINE void fixed(std::byte* to, std::uint64_t to_stride, const std::byte* from,
                      std::uint64_t from_stride, std::uint64_t count, Move move_block) {
  if (from_stride == Size) return each_block(to, to_stride, from, Size, count, move_block);
  if (to_stride != Size) return each_block(to, to_stride, from, from_stride, count, move_block);
  std::uint64_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (Size <= 8) {
    if (from_stride == 2 * Size) done = pack_alternate<Size>(to, from, count);
  }
#endif
  each_block(to + done * Size, Size, from + done * from_stride, from_stride, count - done, move_block);
}

template <std::size_t Size>
void exact(std::byte* to, std::uint64_t to_stride, const std::byte* from, std::uint64_t from_stride,
           std::uint64_t /*block*/, std::uint64_t count) {
  // Unrolled, each store would cross a page at every turn, where the processor does not prefetch.
  if constexpr (Size >= 256) {
    HWY_UNROLL(1)
    for (std::uint64_t i = 0; i < count; ++i) move<Size>(to + i * to_stride, from + i * from_stride);
  } else {
    fixed<Size>(to, to_stride, from, from_stride, count, OneMove<Size>{});
  }
}

// Three components of a vector: 12 or 24 bytes.
template <std::size_t Size>
void triple(std::byte* to, std::uint64_t to_stride, const std::byte* from, std::uint64_t from_stride,
            std::uint64_t /*block*/, std::uint64_t count) {
  fixed<3 * Size>(to, to_stride, from, from_stride, count, TwoMoves<2 * Size, Size>{3 * Size});
}

template <std::size_t Size>
void between(std::byte* to, std::uint64_t to_stride, const std::byte* from, std::uint64_t from_stride,
             std::uint64_t block, std::uint64_t count) {
  const TwoMoves<Size> move_block{block};
  for (std::uint64_t i = 0; i < count; ++i) move_block(to + i * to_stride, from + i * from_stride);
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
    return block == Size ? exact<Size> : between<Size>;
  }
}

}  // namespace

Kernel choose(std::uint64_t block) {
  if (block == 12) return triple<4>;
  if (block == 24) return triple<8>;
  return block == 0 ? large : choose_from<1>(block);
}

}  // namespace weft::program::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::program {

HWY_EXPORT(choose);

Kernel choose_kernel(std::uint64_t block) noexcept { return HWY_DYNAMIC_DISPATCH(choose)(block); }

}  // namespace weft::program
#endif
