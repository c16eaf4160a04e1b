#pragma once

#include <weft/c/heap.h>

#include <memory_resource>
#include <new>
#include <vector>
#include <weft/paged.hpp>
#include <weft/place.hpp>
#include <weft/runtime.hpp>

namespace weft {

/// Name one place with `tier`, `node` or `pool`, or several with `places`.
struct HeapOptions {
  Tier tier = Tier::any;
  std::optional<unsigned> node{};
  std::string pool{};
  std::vector<Place> places{};
  /// By default `bind` if the last place is a node, a pool or persistent, and otherwise `prefer`.
  std::optional<Policy> policy{};
  std::uint64_t limit = 0;  ///< the most bytes to hold; 0 for no limit
  bool checked = false;     ///< a double or foreign free aborts the process at once, with the reason
};

struct FixedHeapOptions {
  bool checked = false;
};

using HeapStats = weft_heap_stats;

/// A std::bad_alloc that names the cause.
class __attribute__((visibility("default"))) AllocationError final : public std::bad_alloc {
 public:
  AllocationError(Errc code, const char* sentence) : cause_(code, sentence) {}

  const char* what() const noexcept override { return cause_.what(); }
  std::error_code code() const noexcept { return cause_.code(); }

 private:
  Error cause_;
};

namespace detail {

inline void* allocated(void* block) {
  if (block == nullptr) [[unlikely]]
    throw AllocationError(static_cast<Errc>(weft_last_status()), weft_last_error());
  return block;
}

inline void* allocate(weft_heap* heap, std::size_t size, std::size_t alignment) {
  const bool natural =
      alignment == 16 || alignment == 8 || alignment == 4 || alignment == 2 || alignment == 1;
  return allocated(natural ? weft_malloc(heap, size) : weft_aligned_alloc(heap, alignment, size));
}

}  // namespace detail

/// Pointers into memory of a chosen kind. Thread-safe. A call that cannot allocate throws AllocationError,
/// and the heap stays usable. The destructor frees every block. Containers point at their heap, so it does
/// not move.
class Heap final : public std::pmr::memory_resource {
 public:
  /// Grows as it needs to, and gives back what is empty.
  explicit Heap(const Runtime& runtime, const HeapOptions& options = {}) {
    std::vector<weft_place> places;
    places.reserve(options.places.size());
    for (const Place& place : options.places) places.push_back(detail::to_c(place));
    auto raw = detail::sized<weft_heap_options>();
    raw.limit = options.limit;
    raw.flags = (options.checked ? WEFT_CHECKED : 0) | (options.node ? WEFT_ON_NODE : 0);
    raw.tier = static_cast<weft_tier>(options.tier);
    raw.pool = detail::c_text(options.pool);
    raw.node = options.node.value_or(0);
    raw.policy = options.policy ? static_cast<weft_policy>(*options.policy) : WEFT_POLICY_DEFAULT;
    raw.places = places.data();
    raw.place_count = places.size();
    weft_heap* heap = nullptr;
    detail::check(weft_heap_create(runtime.handle(), &raw, &heap));
    handle_.reset(heap);
  }

  /// Uses all of one mappable, writable region, which must outlive the heap.
  explicit Heap(const Region& region, FixedHeapOptions options = {}) {
    weft_heap* heap = nullptr;
    detail::check(weft_heap_create_in(region.handle(), options.checked ? WEFT_CHECKED : 0, &heap));
    handle_.reset(heap);
  }
  explicit Heap(const Region&&, FixedHeapOptions = {}) = delete;

  /// The same with a writable view.
  explicit Heap(const PagedView& view, FixedHeapOptions options = {}) {
    weft_heap* heap = nullptr;
    detail::check(weft_heap_create_on(view.handle(), options.checked ? WEFT_CHECKED : 0, &heap));
    handle_.reset(heap);
  }
  explicit Heap(const PagedView&&, FixedHeapOptions = {}) = delete;

  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  /// Like `deallocate`, for a caller that does not know the size. Null is ignored.
  void free(void* block) noexcept { weft_free(handle(), block); }

  /// In place if it can be. Otherwise the bytes move to a block aligned to 16, and the old one is freed.
  [[nodiscard]] void* reallocate(void* block, std::size_t size) {
    return detail::allocated(weft_realloc(handle(), block, size));
  }

  std::size_t usable_size(const void* block) const noexcept { return weft_usable_size(handle(), block); }

  /// Empties the calling thread's cache of free blocks, and returns all the memory that it can.
  void trim() noexcept { weft_heap_trim(handle()); }

  HeapStats stats() const noexcept {
    auto stats = detail::sized<HeapStats>();
    weft_heap_query(handle(), &stats);
    return stats;
  }

  weft_heap* handle() const noexcept { return handle_.get(); }

 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override {
    return detail::allocate(handle(), size, alignment);
  }
  void do_deallocate(void* block, std::size_t /*size*/, std::size_t /*alignment*/) override { free(block); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  detail::Handle<weft_heap, weft_heap_destroy> handle_;
};

/// A standard allocator on a heap, with no virtual call: `std::vector<int, weft::Allocator<int>> v(heap)`.
/// It follows its container through moves and swaps, and a copy that is assigned to stays on its own heap.
template <class T>
class Allocator {
 public:
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  Allocator(Heap& heap) noexcept : heap_(heap.handle()) {}
  template <class U>
  Allocator(const Allocator<U>& other) noexcept : heap_(other.handle()) {}

  [[nodiscard]] T* allocate(std::size_t count) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): containers allocate arrays of pointers too.
    constexpr std::size_t each = sizeof(T);
    if (count > SIZE_MAX / each) throw std::bad_array_new_length();
    return static_cast<T*>(detail::allocate(heap_, count * each, alignof(T)));
  }
  void deallocate(T* block, std::size_t /*count*/) noexcept { weft_free(heap_, block); }

  weft_heap* handle() const noexcept { return heap_; }

  template <class U>
  bool operator==(const Allocator<U>& other) const noexcept {
    return heap_ == other.handle();
  }

 private:
  weft_heap* heap_;
};

}  // namespace weft
