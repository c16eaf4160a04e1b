#include "allocator/shared/signature.hpp"

#include <algorithm>

namespace weft::allocator::shared {
namespace {

constexpr std::uint64_t signature_at = offsetof(Header, signature);

void check_mapping(const Memory& memory) {
  if (memory.size() < WEFT_SHARED_MIN_SIZE || memory.size() >= max_region_bytes) {
    base::fail(Errc::limit_exceeded,
               "a shared heap needs a region of at least {} and under {}; this one has {}",
               base::format_size(WEFT_SHARED_MIN_SIZE), base::format_size(max_region_bytes),
               base::format_size(memory.size()));
  }
  if (reinterpret_cast<std::uintptr_t>(memory.at(0)) % WEFT_SHARED_MAX_ALIGNMENT != 0) {
    base::fail(Errc::misaligned,
               "a shared heap needs memory that starts at a multiple of {}, as a lease does",
               WEFT_SHARED_MAX_ALIGNMENT);
  }
}

bool blank(const Memory& memory) {
  const std::uint64_t words_end = memory.size() / sizeof(Word) * sizeof(Word);
  return first_data(memory, 0, words_end) == words_end &&
         std::all_of(memory.at(words_end), memory.at(memory.size()),
                     [](std::byte byte) { return byte == std::byte{0}; });
}

}  // namespace

std::uint64_t first_data(const Memory& memory, std::uint64_t begin, std::uint64_t end) {
  while (begin < end && memory.load(begin) == 0) begin += sizeof(Word);
  return begin;
}

bool claim_region(const Memory& memory, bool writable) {
  check_mapping(memory);
  if (blank(memory)) {
    if (!writable) return false;
    memory.claim(signature_at, signature);
  }
  // Read after the search: data that a racing opener has put there comes with its signature.
  const Word first = memory.load(signature_at);
  const Word found = first >> version_shift;
  if (first != (magic | found << version_shift) || found == 0) {
    base::fail(Errc::invalid_argument,
               "the region holds data that is not a shared heap; make the heap in a new region");
  }
  if (found != version) {
    base::fail(Errc::unsupported,
               "the shared heap has format {}, and this libweft knows only format {}; use a newer libweft",
               found, version);
  }
  return true;
}

}  // namespace weft::allocator::shared
