// What a process needs to reach a courier.
#pragma once

#include <optional>
#include <span>

#include "base/descriptor.hpp"

namespace weft::courier {

/// It travels as these bytes. Whoever has them may send to the courier, so it is a secret.
struct Name {
  static constexpr std::uint8_t current_version = 1;

  std::uint8_t version = current_version;
  std::uint8_t ip_version = 0;
  std::uint16_t port = 0;
  std::uint32_t reserved = 0;
  std::uint64_t id = 0;
  std::uint64_t host = 0;  ///< equal for couriers that can pass each other a file
  std::array<std::uint8_t, 16> ip{};
  base::Token secret{};

  /// A new one on this host, for a courier that listens at that address, in digits.
  static Name make(const std::string& address, unsigned port);
  /// Nothing if the bytes are not a name of this version.
  static std::optional<Name> parse(std::span<const std::byte> bytes) noexcept;

  std::string address() const;
  bool is_on_loopback() const noexcept;
  base::Rail local_rail() const;
  base::Rail ip_rail() const;
  /// For people, and so without the secret.
  std::string text() const;

  friend bool operator==(const Name&, const Name&) = default;
};
// Open MPI keeps a name in 64 bytes.
static_assert(sizeof(Name) == 56 && std::has_unique_object_representations_v<Name>);

}  // namespace weft::courier
