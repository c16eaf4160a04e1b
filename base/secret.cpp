#include "base/secret.hpp"

#include <sodium.h>

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "base/error.hpp"

namespace weft::base {
namespace {

void fill_random(void* bytes, std::size_t size) noexcept {
  // If this fails, the generator falls back on its own set-up, and aborts where there is no entropy.
  [[maybe_unused]] static const int started = sodium_init();
  randombytes_buf(bytes, size);
}

std::string to_hex(std::span<const std::uint8_t> bytes) {
  std::string text(2 * bytes.size(), '\0');
  if (!bytes.empty()) sodium_bin2hex(text.data(), text.size() + 1, bytes.data(), bytes.size());
  return text;
}

}  // namespace

std::uint64_t random_u64() {
  std::uint64_t value = 0;
  fill_random(&value, sizeof value);
  return value;
}

std::string random_hex(std::size_t bytes) {
  std::vector<std::uint8_t> random(bytes);
  if (bytes != 0) fill_random(random.data(), random.size());
  return to_hex(random);
}

Token Token::random() {
  Token token;
  fill_random(token.bytes.data(), token.bytes.size());
  return token;
}

Token Token::derived_from(std::string_view text) {
  std::array<std::uint8_t, crypto_hash_sha256_BYTES> hash{};
  crypto_hash_sha256(hash.data(), reinterpret_cast<const unsigned char*>(text.data()), text.size());
  Token token;
  std::copy_n(hash.begin(), token.bytes.size(), token.bytes.begin());
  return token;
}

Token Token::from_hex(std::string_view text) {
  Token token;
  const std::size_t size = token.bytes.size();
  if (text.size() != 2 * size ||
      sodium_hex2bin(token.bytes.data(), size, text.data(), text.size(), nullptr, nullptr, nullptr) != 0) {
    fail(Errc::malformed, "a region's token is {} hexadecimal digits, and this one is not", 2 * size);
  }
  return token;
}

std::string Token::hex() const { return to_hex(bytes); }

std::size_t TokenHash::operator()(const Token& token) const noexcept {
  static_assert(sizeof(Token::bytes) == crypto_shorthash_KEYBYTES);
  static const Token key = Token::random();
  std::array<unsigned char, crypto_shorthash_BYTES> hash{};
  crypto_shorthash(hash.data(), token.bytes.data(), token.bytes.size(), key.bytes.data());
  return std::bit_cast<std::uint64_t>(hash);
}

}  // namespace weft::base
