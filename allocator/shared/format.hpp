// What a shared heap keeps in its region: a header, a bitmap of where blocks start, and the blocks.
// Everything but the lock is a 64-bit word in the host's byte order, and references count from the start of
// the region. Zero refers to nothing.
#pragma once

#include <weft/c/shared_heap.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::allocator::shared {

using Word = std::uint64_t;

/// The first word is the magic below and the version above, so that one store claims a region.
inline constexpr Word magic = 0x4853'7466'6577;  // "weftSH"
inline constexpr unsigned version_shift = 48;
inline constexpr Word version = 1;
inline constexpr Word signature = magic | version << version_shift;

inline constexpr std::uint64_t granule = 16;
inline constexpr std::uint64_t max_region_bytes = std::uint64_t{1} << 48;

/// Free blocks are listed by size: a row for each power of two from 256, and one for all below.
inline constexpr unsigned rows = 41;
inline constexpr unsigned columns = 16;

struct Change {
  Word offset;
  Word value;
};

struct Log {
  Word sequence;  ///< odd while the changes are committed, and perhaps not yet applied
  Word count;
  Word checksum;
  std::array<Change, 46> changes;
};

/// What a call was doing with the pending block, which decides its fate if the call dies.
enum class Intent : Word { none, naming, filling_slot, emptying_slot };

using Name = std::array<Word, WEFT_SHARED_MAX_NAME / sizeof(Word)>;  // padded with zeros

struct Root {
  Word block;  ///< zero if the entry is vacant
  Name name;
};

struct Header {
  Word signature;
  alignas(64) std::array<std::uint32_t, 16> lock;
  Log log;

  // From here to the end of the region, bookkeeping changes only through the log.
  alignas(64) Word size_bytes;  ///< zero until the heap is made
  Word used_bytes;
  Word live_blocks;
  Word root_count;
  Word recoveries;
  Word pending_intent;
  Word pending_block;
  Word pending_slot;
  Word rows_in_use;
  std::array<Word, rows> columns_in_use;
  std::array<Word, rows * columns> lists;
  alignas(64) Word root_changes;  ///< rises before any other word of a change to the roots
  std::array<Root, WEFT_SHARED_MAX_ROOTS> roots;
};
static_assert(sizeof(Header) == 23'040);

/// In the low bits of a block's size.
enum class State : Word { free = 1, live = 2, named = 3 };

struct BlockHeader {
  Word size_and_state;  ///< the size includes these two words
  Word size_before;     ///< of the block that ends where this one starts
  // Only in a free block; a live one has the caller's bytes here.
  Word next;
  Word previous;
};
inline constexpr std::uint64_t overhead = offsetof(BlockHeader, next);
inline constexpr std::uint64_t min_block = sizeof(BlockHeader);

/// Where things lie follows from the size of the mapping alone, so damage cannot move it.
struct Geometry {
  explicit constexpr Geometry(std::uint64_t size_bytes) noexcept
      : first(base::round_up(bitmap + size_bytes / granule / 8 + sizeof(Word), granule)),
        end(size_bytes / granule * granule) {}

  static constexpr std::uint64_t bitmap = sizeof(Header);  ///< a bit for each granule of the region
  std::uint64_t first;
  std::uint64_t end;
};

[[noreturn, gnu::cold]] inline void fail_damaged(const char* what, std::uint64_t offset) {
  base::fail(Errc::malformed,
             "the shared heap is damaged at offset {}: {}; look for a write outside a live block, and start "
             "again in a new region",
             offset, what);
}

inline void require(bool invariant, const char* otherwise, std::uint64_t offset) {
  if (!invariant) [[unlikely]]
    fail_damaged(otherwise, offset);
}

}  // namespace weft::allocator::shared
