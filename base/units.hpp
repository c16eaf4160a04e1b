// Sizes, times and names as people type and read them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <weft/types.hpp>

namespace weft::base {

/// "4096", "4G", "4GiB", "4 gib", "1.5G". Every unit is a power of 1024. Throws Errc::invalid_argument.
std::uint64_t parse_size(std::string_view text);
/// "64 MiB", "1.5 GiB", "100 bytes".
std::string format_size(std::uint64_t bytes);

/// "500ms", "5s", "2 min"; a bare number is seconds. Throws Errc::invalid_argument.
std::chrono::nanoseconds parse_duration(std::string_view text);
std::string format_duration(std::chrono::nanoseconds duration);

/// Both parse in any case, and throw Errc::invalid_argument with the choices.
Tier parse_tier(std::string_view text);
Path parse_path(std::string_view text);
std::string_view name_of(Tier tier) noexcept;
std::string_view name_of(Path path) noexcept;

/// `alignment` is a power of two, and the result must fit.
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t alignment) noexcept {
  return (value + alignment - 1) & ~(alignment - 1);
}

}  // namespace weft::base
