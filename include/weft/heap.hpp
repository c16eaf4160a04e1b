#pragma once

#include <weft/c/heap.h>

#include <memory_resource>
#include <new>
#include <weft/runtime.hpp>

namespace weft {

struct HeapOptions {
  Tier tier = Tier::any;
  std::string pool{};       ///< only this pool
  std::uint64_t limit = 0;  ///< the most bytes to hold in leases; 0 for no limit
};

/// `size`, the bytes that a heap holds, and `used`, those in blocks.
using HeapStats = weft_heap_stats;

namespace detail {

/// A std::bad_alloc that names the cause.
class BadAlloc final : public std::bad_alloc {
 public:
  explicit BadAlloc(const char* sentence) : sentence_(std::make_shared<const std::string>(sentence)) {}

  const char* what() const noexcept override { return sentence_->c_str(); }

 private:
  std::shared_ptr<const std::string> sentence_;
};

}  // namespace detail

/// Pointers into leased memory. Thread-safe. When `allocate` fails it throws a std::bad_alloc whose `what()`
/// names the cause, and the heap stays usable. The destructor frees every block. Containers point at their
/// heap, so it does not move.
class Heap final : public std::pmr::memory_resource {
 public:
  /// Takes mappable leases as it needs them, and returns those that are empty.
  explicit Heap(const Runtime& runtime, const HeapOptions& options = {}) {
    if (options.pool.find('\0') != std::string::npos)
      throw Error(Errc::invalid_argument, "a name holds a NUL byte");
    auto raw = detail::sized<weft_heap_options>();
    raw.limit = options.limit;
    raw.pool = options.pool.c_str();
    raw.tier = static_cast<weft_tier>(options.tier);
    weft_heap* heap = nullptr;
    detail::check(weft_heap_create(runtime.handle(), &raw, &heap));
    handle_.reset(heap);
  }

  /// Uses all of one mappable, writable region, which must outlive the heap.
  explicit Heap(const Region& region) {
    weft_heap* heap = nullptr;
    detail::check(weft_heap_create_in(region.handle(), &heap));
    handle_.reset(heap);
  }
  explicit Heap(const Region&&) = delete;

  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  /// Like `deallocate`, for a caller that does not know the size. Null is ignored.
  void free(void* block) noexcept { weft_heap_free(handle(), block); }

  /// Empties the calling thread's cache of free blocks, and returns every empty lease.
  void trim() noexcept { weft_heap_trim(handle()); }

  HeapStats stats() const noexcept {
    auto stats = detail::sized<HeapStats>();
    weft_heap_query(handle(), &stats);
    return stats;
  }

  weft_heap* handle() const noexcept { return handle_.get(); }

 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override {
    void* block = weft_heap_allocate(handle(), size, alignment);
    if (block == nullptr) throw detail::BadAlloc(weft_last_error());
    return block;
  }
  void do_deallocate(void* block, std::size_t /*size*/, std::size_t /*alignment*/) override { free(block); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  detail::Handle<weft_heap, weft_heap_destroy> handle_;
};

}  // namespace weft
