#pragma once

#include <weft/c/shared_heap.h>

#include <compare>
#include <exception>
#include <iterator>
#include <weft/heap.hpp>

namespace weft {

/// A pointer that holds its distance from its target, so one that is stored in a region is right wherever
/// the region is mapped. All zeros is null. Copy it by assignment, never as bytes.
template <class T>
class OffsetPtr {
 public:
  using element_type = T;
  using value_type = std::remove_cv_t<T>;
  using difference_type = std::ptrdiff_t;
  using pointer = T*;
  using reference = std::add_lvalue_reference_t<T>;
  using iterator_category = std::random_access_iterator_tag;
  using iterator_concept = std::contiguous_iterator_tag;
  template <class U>
  using rebind = OffsetPtr<U>;

  OffsetPtr() noexcept = default;
  OffsetPtr(T* target) noexcept { set(target); }
  OffsetPtr(const OffsetPtr& other) noexcept { set(other.get()); }
  /// Implicit or explicit as it is between plain pointers.
  template <class U>
  requires requires(U* plain) { static_cast<T*>(plain); }
  explicit(!std::is_convertible_v<U*, T*>) OffsetPtr(const OffsetPtr<U>& other) noexcept {
    set(static_cast<T*>(other.get()));
  }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it owns nothing.
  OffsetPtr& operator=(const OffsetPtr& other) noexcept { return set(other.get()); }

  template <std::same_as<T> U = T>
  static OffsetPtr pointer_to(std::type_identity_t<U>& target) noexcept {
    return std::addressof(target);
  }

  T* get() const noexcept {
    return *this ? reinterpret_cast<T*>(address(this) + raw_.bits - WEFT_OFFSET_BIAS) : nullptr;
  }
  /// Atomic, for a pointer that others change or read meanwhile. A load sees what preceded the store.
  T* load() const noexcept { return static_cast<T*>(weft_offset_load(&raw_)); }
  void store(T* target) noexcept { weft_offset_store(&raw_, target); }

  explicit operator bool() const noexcept { return raw_.bits > WEFT_OFFSET_RESERVED; }
  T* operator->() const noexcept { return get(); }
  reference operator*() const noexcept { return *get(); }
  reference operator[](difference_type index) const noexcept { return get()[index]; }

  OffsetPtr& operator+=(difference_type count) noexcept { return set(get() + count); }
  OffsetPtr& operator-=(difference_type count) noexcept { return set(get() - count); }
  OffsetPtr& operator++() noexcept { return *this += 1; }
  OffsetPtr& operator--() noexcept { return *this -= 1; }
  OffsetPtr operator++(int) noexcept { return ++*this - 1; }
  OffsetPtr operator--(int) noexcept { return --*this + 1; }
  friend OffsetPtr operator+(OffsetPtr at, difference_type count) noexcept { return at += count; }
  friend OffsetPtr operator+(difference_type count, OffsetPtr at) noexcept { return at += count; }
  template <std::convertible_to<difference_type> Count>
  friend OffsetPtr operator-(OffsetPtr at, Count count) noexcept {
    return at -= static_cast<difference_type>(count);
  }
  friend difference_type operator-(const OffsetPtr& a, const OffsetPtr& b) noexcept {
    return a.get() - b.get();
  }

  friend bool operator==(const OffsetPtr& a, const OffsetPtr& b) noexcept { return a.get() == b.get(); }
  friend std::strong_ordering operator<=>(const OffsetPtr& a, const OffsetPtr& b) noexcept {
    return address(a.get()) <=> address(b.get());
  }

 private:
  friend class SharedHeap;

  // Integers, because arithmetic on a pointer may not leave its object.
  static std::uintptr_t address(const volatile void* at) noexcept {
    return reinterpret_cast<std::uintptr_t>(at);
  }
  OffsetPtr& set(T* target) noexcept {
    raw_.bits = target == nullptr ? 0 : address(target) - address(this) + WEFT_OFFSET_BIAS;
    return *this;
  }

  weft_offset_ptr raw_{};
};

using SharedHeapStats = weft_shared_heap_stats;

namespace detail {

inline void check_allocation(weft_status status) {
  if (status == WEFT_ERROR_OUT_OF_MEMORY) throw AllocationError(Errc::out_of_memory, weft_last_error());
  check(status);
}

inline void* allocate(weft_shared_heap* heap, std::size_t size, std::size_t alignment) {
  void* block = nullptr;
  check_allocation(weft_shared_allocate(heap, size, alignment, &block));
  return block;
}

}  // namespace detail

/// One heap in a mappable region, for many processes at different addresses. Thread-safe. A change happens
/// whole or not at all, even if its caller is killed. Running out throws AllocationError and any other
/// failure Error. It runs no destructors. A moved-from heap may only be destroyed or assigned.
class SharedHeap {
 public:
  static constexpr std::size_t max_alignment = WEFT_SHARED_MAX_ALIGNMENT;
  static constexpr std::size_t max_roots = WEFT_SHARED_MAX_ROOTS;
  static constexpr std::size_t max_name = WEFT_SHARED_MAX_NAME;

  /// Makes the heap if the region is all zeros. The region must outlive this object; the blocks do too.
  explicit SharedHeap(const Region& region) {
    weft_shared_heap* heap = nullptr;
    detail::check(weft_shared_heap_open(region.handle(), &heap));
    handle_.reset(heap);
    base_ = region.data();
  }
  explicit SharedHeap(const Region&&) = delete;

  /// If the caller dies before it stores the pointer, the block stays allocated.
  [[nodiscard]] void* allocate(std::size_t size, std::size_t alignment = 16) {
    return detail::allocate(handle(), size, alignment);
  }
  /// Throws Errc::invalid_argument, and changes nothing, for a double or foreign free, or a root.
  void free(void* block) { detail::check(weft_shared_free(handle(), block)); }

  /// `slot` lies in a live block. If it is null, this points it at `size` new bytes of zeros, in one change
  /// that no kill can leak. Returns the slot's target.
  template <class T>
  T* allocate_into(OffsetPtr<T>& slot, std::size_t size, std::size_t alignment = 16) {
    if constexpr (!std::is_void_v<T>) alignment = alignment < alignof(T) ? alignof(T) : alignment;
    auto recipe = detail::sized<weft_shared_recipe>();
    recipe.size = size;
    recipe.alignment = alignment;
    void* block = nullptr;
    detail::check_allocation(weft_shared_allocate_into(handle(), &slot.raw_, &recipe, &block));
    return static_cast<T*>(block);
  }
  /// The same for a `T(arguments...)`, which is constructed as in `find_or_create`.
  template <class T, class... Arguments>
  T* create_into(OffsetPtr<T>& slot, Arguments&&... arguments) {
    return create<T>(weft_shared_allocate_into, &slot.raw_, std::forward<Arguments>(arguments)...);
  }
  /// Frees the slot's target, if it has one, and makes the slot null in the same change.
  template <class T>
  void free_from(OffsetPtr<T>& slot) {
    detail::check(weft_shared_free_from(handle(), &slot.raw_));
  }

  /// Null if there is no such root. It neither writes nor waits for the lock.
  template <class T = void>
  T* find(const std::string& name) const {
    return detail::find_root<T>(weft_shared_find, handle(), name);
  }
  /// Of racing callers one constructs `T(arguments...)`, under the heap's lock, and all get the finished
  /// object. Of the calls that change this heap, the constructor may use `allocate` and `free`.
  template <class T, class... Arguments>
  T* find_or_create(const std::string& name, Arguments&&... arguments) {
    return create<T>(weft_shared_find_or_create, detail::c_text(name), std::forward<Arguments>(arguments)...);
  }
  /// Gives the name to a live block, or with null to none. Returns the block that had it, still allocated.
  void* set_root(const std::string& name, void* block) {
    void* previous = nullptr;
    detail::check(weft_shared_set_root(handle(), detail::c_text(name), block, &previous));
    return previous;
  }
  /// Removes the name and frees its block in one change. False if there is no such root.
  bool remove_root(const std::string& name) {
    const weft_status status = weft_shared_remove_root(handle(), detail::c_text(name));
    if (status != WEFT_ERROR_NOT_FOUND) detail::check(status);
    return status == WEFT_OK;
  }

  SharedHeapStats stats() const {
    auto stats = detail::sized<SharedHeapStats>();
    detail::check(weft_shared_heap_query(handle(), &stats));
    return stats;
  }
  /// Verifies every invariant, and throws Errc::malformed with the first that is broken.
  void check() const { detail::check(weft_shared_heap_check(handle())); }

  weft_shared_heap* handle() const noexcept { return handle_.get(); }

 private:
  template <class T>
  friend class SharedAllocator;

  template <class T, class Call, class Where, class... Arguments>
  T* create(Call call, Where where, Arguments&&... arguments) {
    std::exception_ptr thrown;
    auto construct = [&](void* block) noexcept {
      try {
        ::new (block) T(std::forward<Arguments>(arguments)...);
        return WEFT_OK;
      } catch (...) {
        thrown = std::current_exception();
        return WEFT_ERROR_CANCELLED;
      }
    };
    auto recipe = detail::sized<weft_shared_recipe>();
    recipe.size = sizeof(T);
    recipe.alignment = alignof(T);
    recipe.initialise = [](void* block, void* it) { return (*static_cast<decltype(construct)*>(it))(block); };
    recipe.context = &construct;
    void* block = nullptr;
    const weft_status status = call(handle(), where, &recipe, &block);
    if (thrown) std::rethrow_exception(thrown);
    detail::check_allocation(status);
    return static_cast<T*>(block);
  }

  detail::Handle<weft_shared_heap, weft_shared_heap_close> handle_;
  void* base_ = nullptr;
};

/// A standard allocator that can itself be stored in the region, as in a `std::vector` that is a root. A
/// process that makes the container allocate or free must have the heap open.
template <class T>
class SharedAllocator {
 public:
  using value_type = T;
  using pointer = OffsetPtr<T>;

  SharedAllocator(SharedHeap& heap) noexcept : base_(heap.base_) {}
  template <class U>
  SharedAllocator(const SharedAllocator<U>& other) noexcept : base_(other.base_) {}

  [[nodiscard]] pointer allocate(std::size_t count) {
    if (count > SIZE_MAX / sizeof(T)) throw std::bad_array_new_length();
    weft_shared_heap* heap = nullptr;
    detail::check(weft_shared_heap_of(base_.get(), &heap));
    return static_cast<T*>(detail::allocate(heap, count * sizeof(T), alignof(T)));
  }
  /// A block that cannot be freed stays allocated, and weft_last_error says why.
  void deallocate(const pointer& block, std::size_t /*count*/) noexcept {
    weft_shared_heap* heap = nullptr;
    if (weft_shared_heap_of(base_.get(), &heap) == WEFT_OK) weft_shared_free(heap, block.get());
  }

  template <class U>
  bool operator==(const SharedAllocator<U>& other) const noexcept {
    return base_ == other.base_;
  }

 private:
  template <class U>
  friend class SharedAllocator;

  OffsetPtr<void> base_;
};

}  // namespace weft
