#pragma once

#include <weft/c/arena.h>

#include <weft/region.hpp>

namespace weft {

/// Offsets within any region, which it never touches. Thread-safe. Its bookkeeping is this process's own.
/// A moved-from arena may only be destroyed or assigned.
class Arena {
 public:
  /// All of the region starts out free.
  explicit Arena(const Region& region) {
    weft_arena* arena = nullptr;
    detail::check(weft_arena_create(region.handle(), &arena));
    handle_.reset(arena);
  }

  /// Zero is an offset like any other. Throws Errc::out_of_memory if no free range can hold the block.
  [[nodiscard]] std::uint64_t allocate(std::uint64_t size, std::uint64_t alignment = 8) {
    std::uint64_t offset = 0;
    detail::check(weft_arena_allocate(handle(), size, alignment, &offset));
    return offset;
  }

  /// Throws Errc::invalid_argument, and changes nothing, unless a block starts at `offset`.
  void free(std::uint64_t offset) { detail::check(weft_arena_free(handle(), offset)); }

  /// The bytes in blocks that are handed out.
  std::uint64_t used() const noexcept { return weft_arena_used(handle()); }

  weft_arena* handle() const noexcept { return handle_.get(); }

 private:
  detail::Handle<weft_arena, weft_arena_destroy> handle_;
};

}  // namespace weft
