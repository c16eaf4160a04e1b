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
    const std::uint8_t number = index_[place_of(offset)];
    return number == 0 ? memory_.load(offset) : changes_[number - 1].value;
  }

  /// Words are applied in the order in which they are first set.
  void set(std::uint64_t offset, Word value) {
    std::uint8_t& number = index_[place_of(offset)];
    if (number == 0) {
      require(count_ < changes_.size(), "a change outgrows the log", offset);
      require(offset >= offsetof(Header, size_bytes) && memory_.has_word(offset),
              "a change leads outside the heap", offset);
      number = static_cast<std::uint8_t>(++count_);
    }
    changes_[number - 1] = {offset, value};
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
  static constexpr unsigned index_bits = 7;
  static_assert(std::tuple_size_v<decltype(Log::changes)> < 1 << index_bits);

  // The offset's place in `index_`, or else the vacant one where it would go.
  std::size_t place_of(std::uint64_t offset) const noexcept {
    std::size_t place = offset * 0x9e37'79b9'7f4a'7c15 >> (64 - index_bits);
    while (index_[place] != 0 && changes_[index_[place] - 1].offset != offset) {
      place = (place + 1) % index_.size();
    }
    return place;
  }
  Word checksum() const noexcept;
  void apply();

  Memory memory_;
  Word sequence_ = 0;
  std::size_t count_ = 0;
  decltype(Log::changes) changes_;
  std::array<std::uint8_t, 1 << index_bits> index_{};  // a hash table of the changes' numbers, from 1
};

}  // namespace weft::allocator::shared
