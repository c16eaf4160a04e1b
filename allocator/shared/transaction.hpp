// The one way in which the heap's bookkeeping changes: a redo log.
#pragma once

#include "allocator/shared/memory.hpp"

namespace weft::allocator::shared {

/// The region as it will be once some changes are applied. They touch nothing before `commit`, so a call
/// that throws halfway leaves the heap as it was.
class Transaction {
 public:
  explicit Transaction(Memory memory) noexcept : memory_(memory) {}

  const Memory& memory() const noexcept { return memory_; }

  Word get(std::uint64_t offset) const {
    const std::size_t index = index_of(offset);
    return index == count_ ? memory_.load(offset) : changes_[index].value;
  }

  /// Words are applied in the order in which they are first set.
  void set(std::uint64_t offset, Word value) {
    const std::size_t index = index_of(offset);
    if (index == count_) {
      require(count_ < changes_.size(), "a change outgrows the log", offset);
      require(offset >= offsetof(Header, size_bytes) && memory_.has_word(offset),
              "a change leads outside the heap", offset);
      perhaps_set_ |= bit_of(offset);
      ++count_;
    }
    changes_[index] = {offset, value};
  }
  void add(std::uint64_t offset, Word amount) { set(offset, get(offset) + amount); }
  void subtract(std::uint64_t offset, Word amount) { set(offset, get(offset) - amount); }

  /// Under the lock. Makes all of the changes, or none if the process dies early enough, and starts afresh.
  void commit();

  /// Under the lock. Finishes the commit of a process that died in it, if one did.
  void recover();

  /// For a reader without the lock: takes on the changes of a commit that is under way, so that it never
  /// waits for a writer that is dead or stopped. What it reads is consistent for as long as `undisturbed`.
  void observe();
  bool undisturbed() const;

 private:
  static Word bit_of(std::uint64_t offset) noexcept {
    return Word{1} << (offset * 0x9e37'79b9'7f4a'7c15 >> 58);
  }
  std::size_t index_of(std::uint64_t offset) const noexcept {
    if ((perhaps_set_ & bit_of(offset)) == 0) return count_;
    std::size_t index = 0;
    while (index < count_ && changes_[index].offset != offset) ++index;
    return index;
  }
  Word checksum() const noexcept;
  void apply();

  Memory memory_;
  Word sequence_ = 0;
  Word perhaps_set_ = 0;  // spares most reads the search
  std::size_t count_ = 0;
  decltype(Log::changes) changes_;
};

}  // namespace weft::allocator::shared
