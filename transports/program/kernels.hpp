// Copies of many equal blocks.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::program {

/// Copies `count` blocks of `block` bytes, which lie `from_stride` apart, to `to_stride` apart.
using Kernel = void (*)(std::byte* to, std::uint64_t to_stride, const std::byte* from,
                        std::uint64_t from_stride, std::uint64_t block, std::uint64_t count);

/// The fastest kernel that this processor has for blocks of that size.
Kernel choose_kernel(std::uint64_t block) noexcept;

}  // namespace weft::program
