// <weft/c/heap.h>
#include "allocator/heap.hpp"

#include <pthread.h>
#include <weft/c/heap.h>

#include <map>
#include <mutex>
#include <weft/region.hpp>

#include "runtime/api/boundary.hpp"
#include "runtime/api/place.hpp"
#include "runtime/heap_memory.hpp"
#include "runtime/paging/view.hpp"

namespace weft::runtime::api {
namespace {

using allocator::class_of;
using allocator::Failure;
using allocator::Roster;

/// The memory of a fixed heap, which no other may have: they would hand out the same bytes.
class Claim {
 public:
  explicit Claim(std::span<std::byte> memory) : start_(memory.data()) {
    Table& table = Table::get();
    const std::scoped_lock lock(table.mutex);
    const auto above = table.ends.lower_bound(start_ + memory.size());
    if (above != table.ends.begin() && std::prev(above)->second > start_) {
      base::fail(Errc::invalid_argument,
                 "another heap is using this memory; give each heap a region of its own");
    }
    table.ends.emplace(start_, start_ + memory.size());
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() {
    Table& table = Table::get();
    const std::scoped_lock lock(table.mutex);
    table.ends.erase(start_);
  }

  static std::mutex& mutex() { return Table::get().mutex; }

 private:
  struct Table {
    /// Never destroyed, since a static heap may outlive it.
    static Table& get() {
      static auto* const table = new Table;
      return *table;
    }

    std::mutex mutex;
    std::map<std::byte*, std::byte*> ends;
  };

  std::byte* start_;
};

/// A child gets none of its parent's heaps, and can make its own.
void watch_forks() noexcept {
  static constexpr auto thaw = [] {
    Roster::thaw();
    Claim::mutex().unlock();
  };
  [[maybe_unused]] static const int registered = ::pthread_atfork(
      [] {
        Claim::mutex().lock();
        Roster::freeze();
      },
      thaw,
      [] {
        Roster::disown_all();
        thaw();
      });
}

allocator::HeapSettings settings_of(std::uint64_t limit_bytes, std::uint32_t flags, std::uint32_t allowed) {
  check_flags(flags, allowed);
  watch_forks();
  return {.limit_bytes = limit_bytes == 0 ? UINT64_MAX : limit_bytes, .checked = (flags & WEFT_CHECKED) != 0};
}

std::vector<Place> places_of(const weft_heap_options& options) {
  const Place one = read_place({.struct_size = sizeof(weft_place),
                                .pool = options.pool,
                                .flags = options.flags & WEFT_ON_NODE,
                                .tier = options.tier,
                                .node = options.node});
  if (options.place_count == 0) return {one};
  if (one.tier != Tier::any || one.node || !one.pool.empty()) {
    base::fail(Errc::invalid_argument,
               "a heap takes either `places` or one tier, node or pool, and not both");
  }
  return read_places(options.places, options.place_count);
}

/// Out of line, so that the fast paths need no stack frame.
template <class Call>
[[gnu::noinline]] void* attempt(Call call) noexcept {
  Failure failure;
  if (void* block = call(failure)) return block;
  errno = report(failure.status(), failure.sentence()) == WEFT_ERROR_INVALID_ARGUMENT ? EINVAL : ENOMEM;
  return nullptr;
}

}  // namespace
}  // namespace weft::runtime::api

using namespace weft;
using namespace weft::runtime::api;

struct weft_heap {
  std::unique_ptr<runtime::HeapMemory> memory;
  std::optional<Claim> claim;
  allocator::Heap core;
};

namespace {

weft_heap* lend(std::span<std::byte> memory, bool writable, std::uint32_t flags) {
  if (!writable)
    base::fail(Errc::read_only, "a heap needs a region that it may write; this one is read-only");
  const auto settings = settings_of(memory.size(), flags, WEFT_CHECKED);
  std::unique_ptr<weft_heap> made(
      new weft_heap{nullptr, std::optional<Claim>(memory), allocator::Heap(settings)});
  if (Failure failure; !made->core.lend(memory, failure))
    throw Error(static_cast<Errc>(failure.status()), failure.sentence());
  return made.release();
}

}  // namespace

weft_status weft_heap_create(weft_runtime* runtime, const weft_heap_options* options, weft_heap** heap) {
  return guard([&] {
    weft_heap*& result = required(heap, "heap");
    const weft_heap_options given = read_struct(options);
    const auto settings = settings_of(given.limit, given.flags, std::uint32_t{WEFT_CHECKED} | WEFT_ON_NODE);
    auto memory = runtime::HeapMemory::open(core_of(runtime), places_of(given), read_policy(given.policy));
    allocator::Source& source = memory->source();
    result = new weft_heap{std::move(memory), std::nullopt, allocator::Heap(source, settings)};
  });
}

weft_status weft_heap_create_in(weft_region* region, uint32_t flags, weft_heap** heap) {
  return guard([&] {
    weft_heap*& result = required(heap, "heap");
    auto info = detail::sized<weft_region_info>();
    weft_region_query(&required(region, "region"), &info);
    if (info.data == nullptr) {
      base::fail(Errc::unsupported,
                 "a heap needs a region with a pointer; ask for it as mappable, or use an Arena");
    }
    result = lend({static_cast<std::byte*>(info.data), info.size}, (info.flags & WEFT_READ_ONLY) == 0, flags);
  });
}

weft_status weft_heap_create_on(weft_paged* view, uint32_t flags, weft_heap** heap) {
  return guard([&] {
    weft_heap*& result = required(heap, "heap");
    const auto& core = static_cast<const paging::View&>(required(view, "view"));
    core.check_process();
    result = lend(core.bytes(), core.is_writable(), flags);
  });
}

void weft_heap_destroy(weft_heap* heap) {
  if (heap != nullptr && !heap->core.disowned()) delete heap;
}

WEFT_FAST_PAIR void* weft_malloc(weft_heap* heap, size_t size) {
  if (void* block = nullptr; heap->core.cache().pop(class_of(size), block)) [[likely]]
    return block;
  return attempt([=](Failure& failure) { return heap->core.allocate(size, 1, failure); });
}

void* weft_calloc(weft_heap* heap, size_t count, size_t size) {
  if (__builtin_mul_overflow(count, size, &size)) size = SIZE_MAX;
  if (void* block = nullptr; heap->core.cache().pop(class_of(size), block))
    return allocator::zero(block, size);
  return attempt([=](Failure& failure) { return heap->core.allocate_zeroed(size, failure); });
}

void* weft_aligned_alloc(weft_heap* heap, size_t alignment, size_t size) {
  if (void* block = nullptr; heap->core.cache().pop(class_of(size, alignment), block)) return block;
  return attempt([=](Failure& failure) { return heap->core.allocate(size, alignment, failure); });
}

void* weft_realloc(weft_heap* heap, void* block, size_t size) {
  if (block == nullptr) return weft_malloc(heap, size);
  if (void* moved = nullptr; heap->core.cache().resize(block, size, moved)) {
    if (moved != block) weft_free(heap, block);
    return moved;
  }
  return attempt([=](Failure& failure) { return heap->core.reallocate(block, size, failure); });
}

WEFT_FAST_PAIR void weft_free(weft_heap* heap, void* block) {
  if (!heap->core.cache().push(block)) [[unlikely]]
    heap->core.free(block);
}

size_t weft_usable_size(const weft_heap* heap, const void* block) { return heap->core.usable_size(block); }

void weft_heap_trim(weft_heap* heap) { heap->core.trim(); }

void weft_heap_query(weft_heap* heap, weft_heap_stats* stats) {
  const allocator::HeapStats now = heap->core.stats();
  const runtime::HeapMemory* memory = heap->core.disowned() ? nullptr : heap->memory.get();
  const std::uint64_t ready_bytes = memory != nullptr ? memory->ready_bytes() : 0;
  write_struct(stats, {.size = now.size_bytes + ready_bytes,
                       .peak_size = std::max(now.peak_bytes, now.size_bytes + ready_bytes),
                       .used = now.used_bytes,
                       .cached = now.cached_bytes,
                       .limit = heap->core.limit_bytes() == UINT64_MAX ? 0 : heap->core.limit_bytes(),
                       .extents = now.extents + (ready_bytes != 0 ? 1 : 0),
                       .stalls = memory != nullptr ? memory->stalls() : 0});
}
