// Unguessable values.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft::base {

/// From the system's cryptographic generator.
std::uint64_t random_u64();
/// `bytes` random bytes, as twice as many lower-case hexadecimal digits.
std::string random_hex(std::size_t bytes);

/// What a holder shows a memory server to reach a region.
struct Token {
  std::array<std::uint8_t, 16> bytes{};

  static Token random();
  /// The same for the same text, of which it tells nothing.
  static Token derived_from(std::string_view text);
  /// Throws Errc::malformed.
  static Token from_hex(std::string_view text);
  std::string hex() const;

  friend bool operator==(const Token&, const Token&) = default;
};

/// A keyed hash, so that the time of a look-up tells nothing about the tokens in a table.
struct TokenHash {
  std::size_t operator()(const Token& token) const noexcept;
};

}  // namespace weft::base
