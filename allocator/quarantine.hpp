// What a checked heap does with a freed block.
#pragma once

#include "allocator/zone.hpp"

namespace weft::allocator {

/// Keeps freed blocks from being handed out for a while, since a second free of a block that has a new owner
/// looks like any other. Thread-safe.
class Quarantine {
 public:
  static constexpr std::size_t max_blocks = 1024;

  explicit Quarantine(std::size_t max_bytes) noexcept : max_bytes_(max_bytes) {}

  /// Both refuse what is not a block in use. `span` is what the page map has for it.
  void check(const Span& span, const void* block) noexcept;
  void admit(const Span& span, void* block) noexcept;

  void release_all() noexcept;
  std::size_t held_bytes() noexcept;

  void freeze() noexcept { lock_.lock(); }
  void thaw() noexcept { lock_.unlock(); }

 private:
  void check_locked(const Span& span, const void* block) noexcept;
  void release_oldest() noexcept;

  const std::size_t max_bytes_;
  Lock lock_;
  std::size_t held_bytes_ = 0;
  std::size_t admitted_ = 0;
  std::size_t released_ = 0;
  std::array<void*, max_blocks> ring_{};
};

}  // namespace weft::allocator
