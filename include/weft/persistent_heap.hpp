#pragma once

#include <weft/c/persistent_heap.h>

#include <utility>
#include <weft/shared_heap.hpp>

namespace weft {

/// What may be stored in a persistent heap, as far as a compiler can tell. A table of virtual functions is at
/// another address in the next process, as is whatever a plain pointer points at: use OffsetPtr.
template <class T>
concept Storable = alignof(T) <= WEFT_PERSISTENT_ALIGNMENT &&
                   !std::is_polymorphic_v<T> && std::is_trivially_destructible_v<T>;

/// The changes of one PersistentHeap::transact, for the thread that called it. Running out of room throws
/// AllocationError, and any other failure Error.
class Transaction {
 public:
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() {
    if (heap_ != nullptr) weft_persistent_abort(heap_);
  }

  /// Comes before a change to anything that this transaction did not allocate: `tx.edit(node->count) += 1`.
  template <Storable T>
  T& edit(T& object) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): whatever its type, the object is what is saved.
    snapshot(std::addressof(object), sizeof(T));
    return object;
  }
  void snapshot(void* bytes, std::size_t size) {
    detail::check_allocation(weft_persistent_snapshot(heap_, bytes, size));
  }

  /// The block reads as zeros.
  [[nodiscard]] void* allocate(std::size_t size) {
    void* block = nullptr;
    detail::check_allocation(weft_persistent_allocate(heap_, size, &block));
    return block;
  }
  template <Storable T, class... Arguments>
  [[nodiscard]] T* create(Arguments&&... arguments) {
    void* const block = allocate(sizeof(T));
    try {
      return ::new (block) T(std::forward<Arguments>(arguments)...);
    } catch (...) {
      weft_persistent_free(heap_, block);
      throw;
    }
  }
  /// Throws Errc::invalid_argument, and changes nothing, for a double or foreign free, or a root.
  void free(void* block) { detail::check_allocation(weft_persistent_free(heap_, block)); }

 private:
  friend class PersistentHeap;

  explicit Transaction(weft_persistent_heap* heap) : heap_(heap) {
    detail::check(weft_persistent_begin(heap));
  }
  void commit() { detail::check(weft_persistent_commit(std::exchange(heap_, nullptr))); }

  weft_persistent_heap* heap_;
};

using PersistentHeapStats = weft_persistent_heap_stats;

/// Named roots and transactions in a persistent region, for the threads of one process at a time. A
/// moved-from heap may only be destroyed or assigned.
class PersistentHeap {
 public:
  static constexpr std::size_t min_size = WEFT_PERSISTENT_MIN_SIZE;
  static constexpr std::size_t max_name = WEFT_PERSISTENT_MAX_NAME;

  /// Makes the heap if the region is all zeros. The region is mappable, and must outlive this object.
  explicit PersistentHeap(const Region& region) {
    weft_persistent_heap* heap = nullptr;
    detail::check(weft_persistent_heap_open(region.handle(), &heap));
    handle_.reset(heap);
  }
  explicit PersistentHeap(const Region&&) = delete;

  /// Runs `work(transaction)` and returns its result. Its changes are durable when this returns, and are
  /// undone if it throws or the process dies. A call inside another is part of that one, and cancels it by
  /// throwing. It does not exclude other threads: hold the lock on what it changes around the whole call.
  template <std::invocable<Transaction&> Work>
  auto transact(Work&& work) {
    Transaction transaction(handle());
    if constexpr (std::is_void_v<std::invoke_result_t<Work, Transaction&>>) {
      std::forward<Work>(work)(transaction);
      transaction.commit();
    } else {
      auto result = std::forward<Work>(work)(transaction);
      transaction.commit();
      return result;
    }
  }

  /// Null if there is no such root.
  template <class T = void>
  T* find(const std::string& name) const {
    return detail::find_root<T>(weft_persistent_find, handle(), name);
  }
  /// Of racing threads one constructs `T(arguments...)`, and all get the finished object. This and the next
  /// are transactions.
  template <Storable T, class... Arguments>
  T* find_or_create(const std::string& name, Arguments&&... arguments) {
    return transact([&](Transaction&) {
      void* block = nullptr;
      int created = 0;
      detail::check_allocation(
          weft_persistent_find_or_create(handle(), detail::c_text(name), sizeof(T), &block, &created));
      return created != 0 ? ::new (block) T(std::forward<Arguments>(arguments)...) : static_cast<T*>(block);
    });
  }
  /// Removes the name and frees its block. False if there is no such root.
  bool remove_root(const std::string& name) {
    return transact([&](Transaction&) {
      const weft_status status = weft_persistent_remove_root(handle(), detail::c_text(name));
      if (status != WEFT_ERROR_NOT_FOUND) detail::check_allocation(status);
      return status == WEFT_OK;
    });
  }

  /// Waits until no transaction is open, and visits every block.
  PersistentHeapStats stats() const {
    auto stats = detail::sized<PersistentHeapStats>();
    detail::check(weft_persistent_heap_query(handle(), &stats));
    return stats;
  }

  weft_persistent_heap* handle() const noexcept { return handle_.get(); }

 private:
  detail::Handle<weft_persistent_heap, weft_persistent_heap_close> handle_;
};

}  // namespace weft
