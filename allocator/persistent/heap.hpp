// A persistent heap: each thread's nested transactions, and the named roots.
#pragma once

#include <mutex>
#include <shared_mutex>
#include <string_view>

#include "allocator/persistent/transaction.hpp"

namespace weft::allocator::persistent {

/// Thread-safe. Failures throw weft::Error. <weft/c/persistent_heap.h> has the contracts.
class Heap {
 public:
  /// Takes all of a file or a DAX device, and does not keep the descriptor.
  explicit Heap(int file) : pool_(file) {}
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  void begin();
  void commit();
  void abort() noexcept;

  void snapshot(void* bytes, std::size_t size_bytes);
  void* allocate(std::size_t size_bytes);
  void free(void* block);

  void* find(std::string_view name, std::size_t size_bytes);
  void* find_or_create(std::string_view name, std::size_t size_bytes, bool& created);
  void remove_root(std::string_view name);

  weft_persistent_heap_stats stats();

 private:
  struct Nest;

  /// The calling thread's, if it is on this heap.
  Nest* nest() const noexcept;
  Nest& open_nest() const;
  Nest& live_nest() const;

  /// Owns nothing if the calling thread's transaction has the lock already.
  std::unique_lock<std::mutex> lock_roots();
  /// The word that holds the offset of the root with this name, or else the 0 that ends the list.
  std::uint64_t& link_to(std::string_view name) const;
  void* block_of(std::uint64_t link, std::string_view name, std::size_t size_bytes) const;

  static thread_local Nest* current;

  Pool pool_;
  std::shared_mutex activity_;  ///< shared by open transactions, since libpmemobj cannot walk a changing pool
  std::mutex roots_;
};

}  // namespace weft::allocator::persistent
