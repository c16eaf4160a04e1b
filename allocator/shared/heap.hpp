// A heap whose whole state is in one shared mapping. <weft/c/shared_heap.h> states the contracts.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <string_view>

#include "allocator/shared/pending.hpp"

namespace weft::allocator::shared {

/// Thread-safe. Every failure is a weft::Error.
class Heap {
 public:
  Heap(std::span<std::byte> bytes, bool writable, std::chrono::nanoseconds timeout);

  bool contains(const void* address) const noexcept { return memory_.offset_of(address) < memory_.size(); }

  void* allocate(std::size_t size_bytes, std::size_t alignment);
  void free(void* block);

  void* allocate_into(weft_offset_ptr& slot, const weft_shared_recipe& recipe);
  void free_from(weft_offset_ptr& slot);

  void* find(std::string_view name, std::size_t size_bytes) const;
  void* find_or_create(std::string_view name, const weft_shared_recipe& recipe);
  void* set_root(std::string_view name, void* block);
  void remove_root(std::string_view name);

  weft_shared_heap_stats stats() const;
  void check();

 private:
  class Writer;
  enum class Scope { everything, roots };

  template <class Read>
  auto read(Scope scope, Read&& read) const;
  void make();
  Block create(Transaction& transaction, const weft_shared_recipe& recipe, Pending pending);
  void* payload_of(const std::optional<Block>& block) const noexcept;

  const Memory memory_;
  const bool writable_;
  const std::chrono::nanoseconds timeout_;
  std::atomic<pid_t> initialising_ = 0;  // the thread that is running a recipe's function, with the lock
};

}  // namespace weft::allocator::shared
