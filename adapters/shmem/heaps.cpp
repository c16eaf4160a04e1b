#include "adapters/shmem/heaps.hpp"

#include "base/places.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "transports/mapped/mapping.hpp"

namespace weft::shmem {
namespace {

using mapped::huge_page_bytes;

// Two objects never share a cache line, so a flag that is polled does not slow its neighbour.
constexpr std::size_t granule_bytes = 64;
constexpr std::uint64_t max_heap_bytes = std::uint64_t{1} << 56;

}  // namespace

Heap::Heap(std::span<std::byte> memory, std::size_t max_alignment)
    : memory_(memory), max_alignment_(max_alignment) {
  prepared().add({0, memory.size()});
}

allocator::Ranges& Heap::prepared() {
  if (!ranges_.prepare()) throw std::bad_alloc();
  return ranges_;
}

Heap::Block* Heap::block_at(void* address) const {
  const auto found = blocks_.find(address);
  if (found == blocks_.end())
    base::fail(Errc::invalid_argument, "{} is not the start of a block, or that has been freed", address);
  return found->second;
}

void* Heap::allocate(std::size_t size, std::size_t alignment) {
  if (!std::has_single_bit(alignment))
    base::fail(Errc::invalid_argument, "the alignment is {}, which is no power of two", alignment);
  const std::size_t rounded = base::round_up(size, granule_bytes);
  Block* const room =
      size <= memory_.size() && alignment <= max_alignment_ ? ranges_.find(rounded, alignment) : nullptr;
  if (room != nullptr) {
    Block* const block = prepared().take(room, rounded, alignment);
    return blocks_.emplace(memory_.data() + block->range.start, block).first->first;
  }
  if (directory.self != 0 || std::exchange(warned_, true)) return nullptr;
  if (alignment > max_alignment_) {
    base::log(base::LogLevel::warning, "a symmetric heap aligns to at most {}",
              base::format_size(max_alignment_));
  } else {
    base::log(base::LogLevel::warning,
              "a symmetric heap of {} has no room for {}; raise SHMEM_SYMMETRIC_SIZE, or the size that it "
              "was made with",
              base::format_size(memory_.size()), base::format_size(size));
  }
  return nullptr;
}

void* Heap::reallocate(void* block, std::size_t size) {
  Block* const old = block_at(block);
  if (size <= memory_.size() && prepared().resize(old, base::round_up(size, granule_bytes))) return block;
  void* const moved = allocate(size, 1);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, block, std::min<std::size_t>(size, old->range.size));
  free(block);
  return moved;
}

void Heap::free(void* block) {
  ranges_.give(block_at(block));
  blocks_.erase(block);
}

Heaps::Heaps(Space& space, Teams& teams, base::Config config, std::uint64_t size_bytes,
             std::string_view place)
    : space_(space), teams_(teams), config_(std::move(config)) {
  try {
    create_as(Space::default_heap, size_bytes, place);
  } catch (const FailedElsewhere&) {
    throw;
  } catch (const Error& error) {
    base::fail(
        base::code_of(error),
        "cannot make the symmetric heap that SHMEM_SYMMETRIC_SIZE and SHMEMX_SYMMETRIC_PLACE describe: {}",
        error.what());
  }
}

Heap& Heaps::owner_of(const void* block) const {
  std::size_t offset = 0;
  const Segment* const segment = directory.find(block, offset);
  Heap* const heap = segment != nullptr ? heaps_[segment - directory.segments.data()].get() : nullptr;
  if (heap == nullptr) base::fail(Errc::invalid_argument, "the address {} is not in a symmetric heap", block);
  return *heap;
}

std::size_t Heaps::segment_of(const weft_shmem_heap* handle) const {
  for (std::size_t segment = 0; handle != nullptr && segment < max_segments; ++segment) {
    if (heaps_[segment].get() == handle) return segment;
  }
  base::fail(Errc::invalid_argument, "the heap has been destroyed, or was never made");
}

std::unique_ptr<runtime::Region> Heaps::lease(std::uint64_t size_bytes, std::string_view place) {
  control::LeaseRequest request{.size_bytes = size_bytes, .mappable = true};
  std::shared_ptr<runtime::Runtime> lessor = space_.runtime();
  if (!base::trimmed(place).empty()) {
    const std::vector<Place> places = base::parse_places(place);
    if (places.size() != 1 || places[0].weight != 0)
      base::fail(Errc::invalid_argument, "{} is not one tier, node or pool", base::cited(place));
    request.tier = places[0].tier;
    request.node = places[0].node;
    request.pool = places[0].pool;
    if (!lessor_ && !config_.service.empty()) lessor_ = runtime::Runtime::open(config_);
    if (lessor_) lessor = lessor_;
  }
  return runtime::Region::of_lease(lessor, lessor->leases().acquire(request), {.mappable = true});
}

Heap& Heaps::create(std::uint64_t size_bytes, std::string_view place) {
  return create_as(space_.unused_segment(), size_bytes, place);
}

Heap& Heaps::create_as(std::size_t segment, std::uint64_t size_bytes, std::string_view place) {
  std::span<std::byte> memory;
  std::exception_ptr failure;
  try {
    if (size_bytes > max_heap_bytes)
      base::fail(Errc::limit_exceeded, "a heap has at most {}", base::format_size(max_heap_bytes));
    const std::uint64_t rounded = base::round_up(std::max<std::uint64_t>(size_bytes, 1), huge_page_bytes);
    std::unique_ptr<runtime::Region> region = lease(rounded, place);
    memory = {region->memory().base, rounded};
    space_.add(segment, memory, std::move(region));
  } catch (const Error&) {
    failure = std::current_exception();
  }

  // The maximum of a complement is the complement of the minimum.
  const std::uint64_t alignment =
      std::uint64_t{1} << std::countr_zero(reinterpret_cast<std::uintptr_t>(memory.data()) | huge_page_bytes);
  const auto [culprit, largest, smallest, common_alignment] = teams_.world().vote(
      program::Combine::max, {failure ? directory.self + 1U : 0, size_bytes, ~size_bytes, ~alignment});
  if (culprit == 0 && largest == ~smallest)
    return *(heaps_[segment] = std::make_unique<Heap>(memory, ~common_alignment));

  space_.remove(segment);
  if (failure) std::rethrow_exception(failure);
  if (culprit != 0)
    throw FailedElsewhere(Errc::cancelled, fmt::format("PE {} cannot make its heap", culprit - 1));
  base::fail(Errc::invalid_argument, "the PEs ask for different sizes, from {} to {}",
             base::format_size(~smallest), base::format_size(largest));
}

void Heaps::destroy(const weft_shmem_heap* handle) {
  const std::size_t segment = segment_of(handle);
  teams_.drain();
  teams_.world().barrier();
  heaps_[segment].reset();
  space_.remove(segment);
}

}  // namespace weft::shmem
