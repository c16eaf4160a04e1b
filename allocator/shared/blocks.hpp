// Blocks and their free lists: two-level segregated fit, with neighbours joined as they are freed.
#pragma once

#include <optional>

#include "allocator/shared/transaction.hpp"

namespace weft::allocator::shared {

struct Block {
  std::uint64_t start;
  std::uint64_t size;
  State state;

  constexpr std::uint64_t payload() const noexcept { return start + overhead; }
  constexpr std::uint64_t end() const noexcept { return start + size; }
};

/// Reads and changes blocks within one transaction, and checks each word before it relies on it.
class Blocks {
 public:
  explicit Blocks(Transaction& transaction) noexcept
      : transaction_(transaction), geometry_(transaction.memory().size()) {}

  /// Makes one free block of everything.
  void format();

  /// `alignment` is a power of two. Nothing only if no free block can hold it.
  std::optional<Block> allocate(std::uint64_t size_bytes, std::uint64_t alignment);
  void free(Block block);
  void set_state(Block block, State state);

  /// The block that the bookkeeping says is at `start`, in this state.
  Block at(std::uint64_t start, State state) const;
  /// The block that a caller was given at `payload`, unless it is free or there is none.
  std::optional<Block> handed_out(std::uint64_t payload) const;
  /// False if the word is outside the blocks, in a header, or in the first 64 KiB of a free block.
  bool may_be_callers(std::uint64_t offset) const;

  /// Verifies every block, list and count, and returns how many blocks are named.
  std::uint64_t check() const;

 private:
  bool starts_block(std::uint64_t offset) const;
  void mark_start(std::uint64_t offset, bool starts);
  Block at(std::uint64_t start) const;
  std::optional<Block> after(Block block) const;
  std::optional<Block> before(Block block) const;
  void write(Block block);

  unsigned first_list_from(unsigned list) const;
  Block member(unsigned list, std::uint64_t start, std::uint64_t previous) const;
  std::optional<Block> find_fit(std::uint64_t size, std::uint64_t alignment) const;
  void link(Block block);
  void unlink(Block block);
  void set_head(unsigned list, std::uint64_t start);
  void check_lists(std::uint64_t free_blocks) const;

  Transaction& transaction_;
  Geometry geometry_;
};

}  // namespace weft::allocator::shared
