#include "allocator/shared/transaction.hpp"

#include <bit>

namespace weft::allocator::shared {
namespace {

constexpr std::uint64_t sequence_at = offsetof(Header, log.sequence);
constexpr std::uint64_t count_at = offsetof(Header, log.count);
constexpr std::uint64_t checksum_at = offsetof(Header, log.checksum);

constexpr std::uint64_t change_at(std::size_t index) noexcept {
  return offsetof(Header, log.changes) + index * sizeof(Change);
}

}  // namespace

void Transaction::commit() {
  for (std::size_t index = 0; index < count_; ++index) {
    memory_.store(change_at(index) + offsetof(Change, offset), changes_[index].offset);
    memory_.store(change_at(index) + offsetof(Change, value), changes_[index].value);
  }
  sequence_ = memory_.load(sequence_at) + 1;
  memory_.store(count_at, count_);
  memory_.store(checksum_at, checksum());
  Memory::barrier();
  memory_.store(sequence_at, sequence_);
  Memory::barrier();
  apply();
}

void Transaction::recover() {
  observe();
  if (sequence_ % 2 != 0) apply();
}

void Transaction::observe() {
  sequence_ = memory_.load(sequence_at);
  if (sequence_ % 2 == 0) return;
  const Word count = memory_.load(count_at);
  require(count <= changes_.size(), "the log is too long", count_at);
  for (std::size_t index = 0; index < count; ++index) {
    set(memory_.load(change_at(index) + offsetof(Change, offset)),
        memory_.load(change_at(index) + offsetof(Change, value)));
  }
  require(memory_.load(checksum_at) == checksum(), "the log does not match its checksum", checksum_at);
}

bool Transaction::undisturbed() const { return memory_.load(sequence_at) == sequence_; }

Word Transaction::checksum() const noexcept {
  Word sum = sequence_;
  for (const Change& change : std::span(changes_.data(), count_)) {
    sum = std::rotl(sum, 7) + std::rotl(change.offset, 32) + change.value;
  }
  return sum;
}

// Safe to repeat, since the log names only words that no caller owns.
void Transaction::apply() {
  for (const Change& change : std::span(changes_.data(), count_)) memory_.store(change.offset, change.value);
  Memory::barrier();
  memory_.store(sequence_at, ++sequence_);
  Memory::barrier();
  count_ = 0;
  index_ = {};
}

}  // namespace weft::allocator::shared
