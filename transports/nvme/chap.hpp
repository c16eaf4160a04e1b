// DH-HMAC-CHAP: its messages, its keys and its arithmetic. libcrypto is loaded on first need.
#pragma once

#include <string>
#include <vector>

#include "transports/nvme/spec.hpp"

namespace weft::nvme::chap {

using Bytes = std::vector<std::byte>;

enum class Hash : std::uint8_t { none = 0, sha256 = 1, sha384 = 2, sha512 = 3 };
/// 0 for one that is not known.
constexpr std::size_t size_of(Hash hash) noexcept {
  return hash >= Hash::sha256 && hash <= Hash::sha512 ? 16 + 16 * static_cast<std::size_t>(hash) : 0;
}

/// The Diffie-Hellman groups are ffdhe2048 to ffdhe8192. With 0 there is no exchange.
inline constexpr std::uint8_t last_group = 5;
inline constexpr std::size_t max_message_bytes = 4096;

/// The first two bytes of a message.
enum class Kind : std::uint16_t {
  negotiate = 0,
  challenge = 0x0101,
  reply = 0x0201,
  host_accepted = 0x0301,
  controller_accepted = 0x0401,
  host_refused = 0xf100,
};

struct Negotiate {
  static constexpr std::uint8_t dhchap = 1;

  Kind kind = Kind::negotiate;
  std::uint16_t reserved = 0;
  std::uint16_t transaction = 0;
  std::uint8_t secure_channel = 0;
  std::uint8_t protocols = 1;
  std::uint8_t protocol = dhchap;
  std::uint8_t reserved9 = 0;
  std::uint8_t hash_count = 0;
  std::uint8_t group_count = 0;
  std::array<Hash, 30> hashes{};
  std::array<std::uint8_t, 30> groups{};
};
static_assert(sizeof(Negotiate) == 72);

/// What the other messages start with. Values of `hash_bytes` each follow it, and then a public key.
struct Message {
  Kind kind{};
  std::uint16_t reserved = 0;
  std::uint16_t transaction = 0;
  std::uint8_t hash_bytes = 0;  ///< of a refusal, 1
  std::uint8_t reason = 0;      ///< of a refusal
  std::uint8_t choice = 0;      ///< a challenge's hash; elsewhere, whether the controller is challenged too
  std::uint8_t group = 0;
  std::uint16_t public_bytes = 0;
  std::uint32_t sequence = 0;
};
static_assert(sizeof(Message) == 16);

/// Its parts, one after the other.
Bytes join(std::initializer_list<std::span<const std::byte>> parts);
Bytes random_bytes(std::size_t size);
/// In a time that does not depend on where they differ.
bool equal(std::span<const std::byte> left, std::span<const std::byte> right);

/// One challenge, and the two names between which it passes.
struct Question {
  enum class Asked { host, controller };

  Asked asked;
  Hash hash;
  std::span<const std::byte> challenge;
  std::span<const std::byte> shared_secret;  ///< empty without a group
  std::uint32_t sequence;
  std::uint16_t transaction;
  std::string_view host;
  std::string_view subsystem;
};

/// Its calls throw weft::Error, which never quotes a key.
class Key {
 public:
  /// "DHHC-1:00:...:", as `nvme gen-dhchap-key` prints it.
  explicit Key(std::string_view text);
  /// That text for a key that is derived from a secret.
  static std::string derived_from(std::string_view secret);

  Bytes answer(const Question& question) const;

 private:
  Bytes secret_;
  Hash transformation_ = Hash::none;
};

struct Agreement {
  Bytes own_public;
  Bytes shared_secret;
};

/// Draws a key of that group, and combines it with the peer's. Throws weft::Error.
Agreement agree(std::uint8_t group, std::span<const std::byte> peer_public);

}  // namespace weft::nvme::chap
