#include "allocator/heap.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::allocator {
namespace {

constexpr std::uint64_t huge_page_bytes = 2_MiB;
constexpr std::uint64_t max_request_bytes = std::uint64_t{1} << 47;

/// What one thread may keep of one class. A small heap must not vanish into its threads' caches.
std::uint64_t bin_bytes(std::uint64_t limit_bytes) noexcept { return std::min(128_KiB, limit_bytes / 256); }

/// The heap doubles up to 64 MiB, and from 512 MiB grows by an eighth: few leases, and little unused.
std::uint64_t growth_step(std::uint64_t size_bytes) noexcept {
  return std::max(std::clamp(size_bytes, huge_page_bytes, 64_MiB), size_bytes / 8);
}

/// A pool charges for whole huge pages anyway.
std::uint64_t lease_bytes(std::uint64_t wanted) noexcept {
  return base::round_up(wanted, wanted >= huge_page_bytes ? huge_page_bytes : page_bytes);
}

bool less_may_do(const Error& error) noexcept {
  const Errc code = base::code_of(error);
  return code == Errc::pool_full || code == Errc::quota_reached || code == Errc::out_of_memory;
}

}  // namespace

Heap::Heap(ExtentSource source, std::uint64_t limit_bytes)
    : source_(std::move(source)), limit_bytes_(limit_bytes), caches_(central_, bin_bytes(limit_bytes)) {}

Heap::Heap(std::span<std::byte> memory) : Heap(nullptr, memory.size()) {
  void* start = memory.data();
  std::size_t size = memory.size();
  if (std::align(page_bytes, page_bytes, start, size) == nullptr) {
    base::fail(Errc::invalid_argument,
               "a heap needs a whole page of {}, and these {} hold none; use an Arena",
               base::format_size(page_bytes), base::format_size(memory.size()));
  }
  central_.add({{static_cast<std::byte*>(start), size - size % page_bytes}, nullptr});
}

void* Heap::allocate(std::size_t size, std::size_t alignment) {
  if (forked()) {
    base::fail(Errc::forked, "the heap belongs to the parent process; make a new one after the fork");
  }
  check_alignment(alignment);
  size = std::max<std::size_t>(size, 1);
  if (const SizeClass size_class = class_of(size, alignment); size_class != large_class) {
    return take_or_grow(size, base::round_up(class_bytes[size_class], page_bytes),
                        [&] { return take_small(size_class); });
  }
  if (std::max(size, alignment) > max_request_bytes) {
    base::fail(Errc::limit_exceeded, "cannot allocate {} at a multiple of {}: a heap's limit for both is {}",
               base::format_size(size), alignment, base::format_size(max_request_bytes));
  }
  const std::uint64_t size_bytes = base::round_up(size, page_bytes);
  alignment = std::max(alignment, page_bytes);
  return take_or_grow(size, size_bytes + alignment - page_bytes,
                      [&] { return central_.take_large(size_bytes, alignment); });
}

void Heap::trim() noexcept {
  if (forked()) return;
  if (ThreadCache* cache = caches_.find()) cache->flush(central_);
  central_.trim();
}

HeapStats Heap::stats() noexcept { return forked() ? HeapStats{} : central_.stats(); }

void* Heap::take_small(SizeClass size_class) {
  ThreadCache* cache = caches_.find();
  if (cache == nullptr || cache->bin(size_class).capacity() == 0) {
    void* block = nullptr;
    central_.take_small(size_class, {&block, 1});
    return block;
  }
  ThreadCache::Bin& bin = cache->bin(size_class);
  if (bin.top == bin.bottom) {
    bin.top += central_.take_small(size_class, {bin.bottom, (bin.capacity() + 1) / 2});
    // Rising addresses suit the prefetcher.
    std::reverse(bin.bottom, bin.top);
  }
  return bin.top == bin.bottom ? nullptr : *--bin.top;
}

void Heap::free_slowly(void* block) noexcept {
  if (block == nullptr || forked()) return;
  const SizeClass size_class = central_.class_at(block);
  ThreadCache* cache = size_class == large_class ? nullptr : caches_.find();
  if (cache == nullptr || cache->bin(size_class).capacity() == 0) return central_.give({&block, 1});

  ThreadCache::Bin& bin = cache->bin(size_class);
  if (bin.top == bin.end) {
    // The older half goes; the newer is more likely to be in the CPU's cache.
    void** middle = bin.bottom + (bin.capacity() + 1) / 2;
    central_.give({bin.bottom, middle});
    bin.top = std::copy(middle, bin.top, bin.bottom);
  }
  *bin.top++ = block;
}

/// `take` succeeds in an empty extent of `need_bytes`.
template <class Take>
void* Heap::take_or_grow(std::size_t size, std::uint64_t need_bytes, Take take) {
  if (void* block = take()) return block;
  const std::lock_guard lock(growth_mutex_);
  for (bool flushed = false;;) {
    // Another thread may have grown the heap meanwhile, or used up what this one added.
    if (void* block = take()) return block;
    try {
      grow(size, need_bytes);
    } catch (const Error& error) {
      const bool full = less_may_do(error) || base::code_of(error) == Errc::limit_exceeded;
      if (!full || std::exchange(flushed, true)) throw;
      if (ThreadCache* cache = caches_.find()) cache->flush(central_);
    }
  }
}

void Heap::grow(std::size_t size, std::uint64_t need_bytes) {
  // The spare is too small for this request, and would only count against the limit and the pool.
  central_.trim();
  const HeapStats now = central_.stats();
  const std::uint64_t room = (limit_bytes_ - now.size_bytes) / page_bytes * page_bytes;
  if (!source_) {
    base::fail(Errc::out_of_memory,
               "the heap's region has no room for {} in one piece: {} of its {} are in use; "
               "free some, or use a larger region",
               base::format_size(size), base::format_size(now.used_bytes), base::format_size(now.size_bytes));
  }
  if (need_bytes > room) {
    base::fail(Errc::limit_exceeded,
               "the heap cannot grow for {} within its limit of {}: it has leased {}, and {} are in use; "
               "free some, or raise the limit",
               base::format_size(size), base::format_size(limit_bytes_), base::format_size(now.size_bytes),
               base::format_size(now.used_bytes));
  }

  std::uint64_t step = std::min(lease_bytes(std::max(need_bytes, growth_step(now.size_bytes))), room);
  while (true) {
    try {
      return central_.add(source_(step));
    } catch (const Error& error) {
      if (!less_may_do(error) || step == need_bytes) {
        base::fail(base::code_of(error), "the heap cannot grow for {}: {}", base::format_size(size),
                   error.what());
      }
    }
    step = std::max(need_bytes, std::bit_floor(step - 1));
  }
}

}  // namespace weft::allocator
