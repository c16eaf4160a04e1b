// The words of a mapped region. No offset is trusted.
#pragma once

#include <atomic>
#include <span>

#include "allocator/shared/format.hpp"

namespace weft::allocator::shared {

class Memory {
 public:
  explicit Memory(std::span<std::byte> bytes) noexcept : bytes_(bytes) {}

  std::uint64_t size() const noexcept { return bytes_.size(); }
  std::byte* at(std::uint64_t offset) const noexcept { return bytes_.data() + offset; }
  /// Beyond `size` for an address outside the region.
  std::uint64_t offset_of(const void* address) const noexcept {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(bytes_.data());
  }
  bool has_word(std::uint64_t offset) const noexcept {
    return offset % sizeof(Word) == 0 && offset <= size() - sizeof(Word);
  }

  // The acquire pairs with the release: whoever sees one store, be it a reader without the lock or the heir
  // of a dead writer, sees all that came before it.
  Word load(std::uint64_t offset) const { return word(offset).load(std::memory_order_acquire); }
  void store(std::uint64_t offset, Word value) const { word(offset).store(value, std::memory_order_release); }

  /// Stores `value` if the word is zero.
  void claim(std::uint64_t offset, Word value) const {
    Word zero = 0;
    word(offset).compare_exchange_strong(zero, value);
  }

  /// What is written before this outlasts a crash that anything after it does. A killed process loses no
  /// store that it has made, so only the compiler needs telling. Persistent memory would flush here.
  static void barrier() noexcept { std::atomic_signal_fence(std::memory_order_seq_cst); }

 private:
  std::atomic_ref<Word> word(std::uint64_t offset) const {
    require(has_word(offset), "a reference leads outside the region", offset);
    return std::atomic_ref(*reinterpret_cast<Word*>(at(offset)));
  }

  std::span<std::byte> bytes_;
};

}  // namespace weft::allocator::shared
