// The table of names.
#pragma once

#include <string_view>

#include "allocator/shared/blocks.hpp"

namespace weft::allocator::shared {

/// One name's place in the table, within one transaction.
class RootEntry {
 public:
  /// Throws unless the name has between 1 and WEFT_SHARED_MAX_NAME bytes.
  RootEntry(Transaction& transaction, std::string_view name);

  /// The block that has the name.
  const std::optional<Block>& block() const noexcept { return block_; }

  /// Throws Errc::names_full if the name is new and the table has no room for it.
  void require_room() const;

  /// Moves the name to a live block, or to none. It must be the first change of its transaction.
  void assign(std::optional<Block> block);

 private:
  Transaction& transaction_;
  Name name_{};
  std::uint64_t entry_ = 0;  // its own, or else a vacant one
  std::optional<Block> block_;
};

/// Verifies that the names are distinct, and belong one each to the named blocks.
void check_roots(Transaction& transaction, std::uint64_t named_blocks);

}  // namespace weft::allocator::shared
