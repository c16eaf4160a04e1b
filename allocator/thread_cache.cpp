#include "allocator/thread_cache.hpp"

#include "allocator/zone.hpp"

namespace weft::allocator {
namespace {

constexpr std::uint32_t max_bin_blocks = 128;

}  // namespace

void ThreadCache::serve(Label tag, std::uint32_t bin_bytes) noexcept {
  flush();
  tag_ = tag;
  bin_bytes_ = bin_bytes;
}

void* ThreadCache::refill(SizeClass size_class, Zone& zone) noexcept {
  void* block = nullptr;
  if (!has_stack(size_class)) return zone.take_small(size_class, {&block, 1}) != 0 ? block : nullptr;
  void** const bottom = bottoms_[size_class];
  if (top_of(size_class) == bottom) {
    const std::size_t wanted = (ends_[size_class] - bottom + 1) / 2;
    const std::size_t count = zone.take_small(size_class, {bottom, wanted});
    if (count != wanted) std::copy_n(bottom + wanted - count, count, bottom);
    set_top(size_class, bottom + count);
  }
  return pop(size_class, block) ? block : nullptr;
}

void ThreadCache::make_room(SizeClass size_class) noexcept {
  if (!has_stack(size_class) || top_of(size_class) != ends_[size_class]) return;
  // The older half goes; the newer is more likely to be in the processor's cache.
  void** const bottom = bottoms_[size_class];
  const std::size_t given = (ends_[size_class] - bottom + 1) / 2;
  Zone::give({bottom, given});
  set_top(size_class, std::copy(bottom + given, ends_[size_class], bottom));
}

void ThreadCache::flush() noexcept {
  for (SizeClass of = 1; of < class_count; ++of) {
    if (top_of(of) == bottoms_[of]) continue;
    Zone::give({bottoms_[of], top_of(of)});
    set_top(of, bottoms_[of]);
  }
}

void ThreadCache::discard() noexcept {
  for (void** bottom : bottoms_) give_bookkeeping(bottom);
  tops_ = bottoms_ = ends_ = {};
}

std::size_t ThreadCache::cached_bytes() const noexcept {
  std::size_t bytes = 0;
  for (SizeClass of = 1; of < class_count; ++of) {
    // Pairs with the store in `has_stack`: a stack that has a bottom has a top.
    if (void** const bottom = __atomic_load_n(&bottoms_[of], __ATOMIC_ACQUIRE))
      bytes += static_cast<std::size_t>(top_of(of) - bottom) * class_shapes[of].slot_bytes;
  }
  return bytes;
}

bool ThreadCache::has_stack(SizeClass size_class) noexcept {
  if (bottoms_[size_class] != nullptr) [[likely]]
    return true;
  const std::uint32_t capacity = std::min(bin_bytes_ / class_shapes[size_class].slot_bytes, max_bin_blocks);
  auto** bottom = capacity != 0 ? static_cast<void**>(take_bookkeeping(capacity * sizeof(void*))) : nullptr;
  if (bottom == nullptr) return false;
  ends_[size_class] = bottom + capacity;
  set_top(size_class, bottom);
  __atomic_store_n(&bottoms_[size_class], bottom, __ATOMIC_RELEASE);
  return true;
}

}  // namespace weft::allocator
