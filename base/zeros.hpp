// Telling memory that holds nothing, so that it need not be sent.
#pragma once

#include <cstring>
#include <span>

namespace weft::base {

/// Of at least one byte.
inline bool is_zeros(std::span<const std::byte> bytes) noexcept {
  return bytes.front() == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace weft::base
