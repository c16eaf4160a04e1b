// Symmetric heaps. Every PE makes the same calls in the same order, and so finds the same offsets.
#pragma once

#include <unordered_map>

#include "adapters/shmem/teams.hpp"
#include "allocator/ranges.hpp"

/// The handle of the C interface.
struct weft_shmem_heap {};

namespace weft::shmem {

/// It keeps its books outside the memory, where no stray put can reach them. Nothing here synchronises.
class Heap : public weft_shmem_heap {
 public:
  /// `max_alignment` is what the memory has at every PE.
  Heap(std::span<std::byte> memory, std::size_t max_alignment);

  /// Both are null if there is no room, which PE 0 logs once. `size` is not zero.
  void* allocate(std::size_t size, std::size_t alignment);
  void* reallocate(void* block, std::size_t size);
  void free(void* block);

 private:
  using Block = allocator::Ranges::Block;

  Block* block_at(void* address) const;
  allocator::Ranges& prepared();

  const std::span<std::byte> memory_;
  const std::size_t max_alignment_;
  allocator::Ranges ranges_;
  std::unordered_map<void*, Block*> blocks_;
  bool warned_ = false;
};

/// For one thread at a time. Its calls throw weft::Error.
class Heaps {
 public:
  /// Collective. Makes the default heap. `config` is for the heaps that have a place.
  Heaps(Space& space, Teams& teams, base::Config config, std::uint64_t size_bytes, std::string_view place);

  Heap& default_heap() const noexcept { return *heaps_[Space::default_heap]; }
  Heap& owner_of(const void* block) const;
  Heap& find(const weft_shmem_heap* handle) const { return *heaps_[segment_of(handle)]; }

  /// Both are collective. If `create` fails for one PE it throws at all of them.
  Heap& create(std::uint64_t size_bytes, std::string_view place);
  void destroy(const weft_shmem_heap* handle);

 private:
  Heap& create_as(std::size_t segment, std::uint64_t size_bytes, std::string_view place);
  std::unique_ptr<runtime::Region> lease(std::uint64_t size_bytes, std::string_view place);
  std::size_t segment_of(const weft_shmem_heap* handle) const;

  Space& space_;
  Teams& teams_;
  const base::Config config_;
  std::shared_ptr<runtime::Runtime> lessor_;  // opened on first need
  std::array<std::unique_ptr<Heap>, max_segments> heaps_;
};

/// What `create` throws at the PEs that were not at fault.
struct FailedElsewhere : Error {
  using Error::Error;
};

}  // namespace weft::shmem
