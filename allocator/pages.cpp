#include "allocator/pages.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <ctime>

#include "allocator/list.hpp"

namespace weft::allocator {
namespace {

/// How long a need is remembered.
constexpr std::int64_t memory_s = 10;
/// Less is not worth a system call and the faults that follow it.
constexpr std::size_t min_purge_bytes = 128 << 10;

std::int64_t now_s() noexcept {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec;
}

}  // namespace

bool Pages::add(const Extent& extent, std::size_t needed_bytes) noexcept {
  Holding* holding = ranges_.prepare() ? make_record<Holding>() : nullptr;
  if (holding == nullptr) return false;
  holding->extent = extent;
  holding->lowest = ranges_.add({reinterpret_cast<std::uintptr_t>(extent.data), extent.size_bytes});
  holding->lowest->dirty = lent_ ? extent.size_bytes : 0;
  push_front(holdings_, holding);
  size_bytes_ += extent.size_bytes;
  idle_bytes_ += extent.size_bytes;
  if (needed_bytes <= largest_dropped_bytes_ && now_s() - dropped_at_s_ <= memory_s) {
    allowance_bytes_ += extent.size_bytes;
    allowance_used_at_s_ = now_s();
  }
  return true;
}

Ranges::Block* Pages::take(std::size_t size_bytes, std::size_t alignment) noexcept {
  Ranges::Block* found = ranges_.find(size_bytes, alignment);
  if (found == nullptr || !ranges_.prepare()) return nullptr;
  if (found->whole()) [[unlikely]] {
    idle_bytes_ -= found->range.size;
    if (allowance_bytes_ != huge_page_bytes) allowance_used_at_s_ = now_s();
  }
  return ranges_.take(found, size_bytes, alignment);
}

bool Pages::resize(Ranges::Block* block, std::size_t size_bytes) noexcept {
  return ranges_.prepare() && ranges_.resize(block, size_bytes);
}

void Pages::give(Ranges::Block* block) noexcept {
  block = ranges_.give(block);
  if (!block->whole()) [[likely]]
    return;
  idle_bytes_ += block->range.size;
  drop_idle_beyond(allowance_bytes_);
}

void Pages::age_allowance() noexcept {
  if (now_s() - allowance_used_at_s_ <= memory_s) return;
  allowance_bytes_ = huge_page_bytes;
  drop_idle_beyond(allowance_bytes_);
}

void Pages::drop_idle_beyond(std::size_t kept_bytes) noexcept {
  // The newest come first, and they are the largest.
  for (Holding* next = holdings_; !lent_ && next != nullptr && idle_bytes_ > kept_bytes;) {
    Holding* holding = std::exchange(next, next->next);
    if (!holding->empty()) continue;
    const std::size_t size = holding->extent.size_bytes;
    ranges_.remove(holding->lowest);
    erase(holdings_, holding);
    push_front(surplus_, holding);
    size_bytes_ -= size;
    idle_bytes_ -= size;

    const std::int64_t before_s = std::exchange(dropped_at_s_, now_s());
    if (dropped_at_s_ - before_s > memory_s) largest_dropped_bytes_ = 0;
    largest_dropped_bytes_ = std::max(largest_dropped_bytes_, size);
  }
  if (kept_bytes == 0) {
    allowance_bytes_ = huge_page_bytes;
    largest_dropped_bytes_ = 0;
  }
}

void Pages::drop_all() noexcept { surplus_ = std::exchange(holdings_, nullptr); }

std::size_t Pages::purge(std::size_t bytes) noexcept {
  const int saved = errno;
  std::size_t purged = 0;
  ranges_.each_free(min_purge_bytes, [&](Ranges::Block& block) {
    // The kernel refuses where the pages are locked.
    if (block.dirty >= min_purge_bytes &&
        ::madvise(reinterpret_cast<void*>(block.range.start), block.dirty, MADV_DONTNEED) == 0) {
      purged += std::exchange(block.dirty, 0);
    }
    return purged < bytes;
  });
  errno = saved;
  return purged;
}

}  // namespace weft::allocator
