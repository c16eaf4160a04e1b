#include "allocator/shared/roots.hpp"

#include <cstring>
#include <set>

namespace weft::allocator::shared {
namespace {

constexpr std::uint64_t table_at = offsetof(Header, roots);
constexpr std::uint64_t table_end = table_at + sizeof(Header::roots);
constexpr std::uint64_t count_at = offsetof(Header, root_count);

constexpr std::uint64_t name_at(std::uint64_t entry, std::size_t word) {
  return entry + offsetof(Root, name) + word * sizeof(Word);
}

Name name_in(const Transaction& transaction, std::uint64_t entry) {
  Name name;
  for (std::size_t word = 0; word < name.size(); ++word) name[word] = transaction.get(name_at(entry, word));
  return name;
}

}  // namespace

RootEntry::RootEntry(Transaction& transaction, std::string_view name) : transaction_(transaction) {
  if (name.empty()) base::fail(Errc::invalid_argument, "a root's name is empty; give it one");
  if (name.size() > sizeof name_) {
    base::fail(Errc::limit_exceeded, "a root's name has {} bytes; shorten it to {} or fewer", name.size(),
               sizeof name_);
  }
  std::memcpy(name_.data(), name.data(), name.size());
  for (std::uint64_t entry = table_at; entry < table_end; entry += sizeof(Root)) {
    const Word start = transaction.get(entry);
    if (start == 0) {
      if (entry_ == 0) entry_ = entry;
    } else if (transaction.get(name_at(entry, 0)) == name_[0] && name_in(transaction, entry) == name_) {
      entry_ = entry;
      block_ = Blocks(transaction).at(start, State::named);
      return;
    }
  }
}

void RootEntry::require_room() const {
  if (entry_ != 0) return;
  base::fail(Errc::names_full,
             "the shared heap has all of its {} roots; remove one, or keep a table of your own under one",
             WEFT_SHARED_MAX_ROOTS);
}

void RootEntry::assign(std::optional<Block> block) {
  if (!block && !block_) return;
  require_room();
  transaction_.add(offsetof(Header, root_changes), 1);
  Blocks blocks(transaction_);
  if (block_) {
    blocks.set_state(*block_, State::live);
    transaction_.subtract(count_at, 1);
  }
  if (block) {
    blocks.set_state(*block, State::named);
    transaction_.add(count_at, 1);
    for (std::size_t word = 0; word < name_.size(); ++word)
      transaction_.set(name_at(entry_, word), name_[word]);
  }
  transaction_.set(entry_, block ? block->start : 0);
  block_ = block;
}

void check_roots(Transaction& transaction, std::uint64_t named_blocks) {
  std::set<Name> names;
  std::set<Word> starts;
  for (std::uint64_t entry = table_at; entry < table_end; entry += sizeof(Root)) {
    const Word start = transaction.get(entry);
    if (start == 0) continue;
    Blocks(transaction).at(start, State::named);
    const Name name = name_in(transaction, entry);
    require(name[0] != 0 && names.insert(name).second, "a root has no name of its own", entry);
    require(starts.insert(start).second, "two roots share a block", entry);
  }
  require(starts.size() == named_blocks && transaction.get(count_at) == named_blocks,
          "the roots differ from the named blocks", count_at);
}

}  // namespace weft::allocator::shared
