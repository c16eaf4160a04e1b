// What a persistent heap stores inside its libpmemobj pool. Offsets count from the start of the pool.
#pragma once

#include <weft/c/persistent_heap.h>

#include <array>
#include <cstdint>

namespace weft::allocator::persistent {

/// The pool's layout name, which is the same in every version.
inline constexpr const char* layout_name = "weft persistent heap";
inline constexpr std::uint64_t format_version = 1;

/// The last word of a file in which a pool is being made. libpmemobj neither finishes nor starts over a pool
/// whose maker died, and without this mark the remains would count as someone's data.
inline constexpr std::uint64_t unfinished_mark = 0xb1f0'3c5a'7766'e9d4;

/// The pool's root object. It is all zeros until the heap has been made.
struct Anchor {
  std::uint64_t version;
  std::uint64_t first_root;  ///< a RootEntry, or 0
};

/// libpmemobj's type number for an object: a Header and a block, or a RootEntry and a block.
enum class Kind : std::uint64_t { block = 1, root = 2 };

/// Precedes every block, because libpmemobj trusts whatever it is told to free.
struct Header {
  std::uint64_t size_bytes;
  std::uint64_t seal;  ///< `seal_of` the block while it lives
};

constexpr std::uint64_t seal_of(std::uint64_t block_offset, Kind kind) noexcept {
  return (block_offset + static_cast<std::uint64_t>(kind)) * 0x9e37'79b9'7f4a'7c15;
}

struct RootEntry {
  std::uint64_t next;
  std::array<char, WEFT_PERSISTENT_MAX_NAME> name;  ///< padded with NULs
  Header header;
};

static_assert(sizeof(Anchor) == 16 && sizeof(Header) == WEFT_PERSISTENT_ALIGNMENT && sizeof(RootEntry) == 80);

}  // namespace weft::allocator::persistent
