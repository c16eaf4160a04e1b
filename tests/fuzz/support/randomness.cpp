// A generator for libsodium that always gives the same numbers.
#include <sodium.h>

#include <array>
#include <cstring>

#include "base/secret.hpp"
#include "tests/fuzz/support/target.hpp"

namespace weft::fuzz {
namespace {

std::uint64_t next_draw = 0;

void fill(void* bytes, std::size_t size) {
  std::array<unsigned char, randombytes_SEEDBYTES> seed{};
  std::memcpy(seed.data(), &next_draw, sizeof next_draw);
  ++next_draw;
  randombytes_buf_deterministic(bytes, size, seed.data());
}

std::uint32_t word() {
  std::uint32_t value = 0;
  fill(&value, sizeof value);
  return value;
}

}  // namespace

void seek_randomness(std::uint64_t position) {
  static randombytes_implementation fixed{
      .implementation_name = [] { return "fixed"; }, .random = word, .buf = fill};
  // libsodium draws as it starts, and so does the first hash of a token.
  [[maybe_unused]] static const bool started =
      randombytes_set_implementation(&fixed) == 0 && sodium_init() >= 0 && base::TokenHash()({}) != 0;
  next_draw = position;
}

}  // namespace weft::fuzz
