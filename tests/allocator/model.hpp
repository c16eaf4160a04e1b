// What the allocators' tests share: a model of the blocks that are out, and a pool to lease from.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <atomic>
#include <functional>
#include <map>
#include <random>

#include "allocator/heap.hpp"

namespace weft::test {

/// Ranges that must not overlap.
class Occupancy {
 public:
  testing::AssertionResult add(std::uint64_t start, std::uint64_t size) {
    const auto above = ends_.lower_bound(start);
    if ((above != ends_.end() && above->first < start + size) ||
        (above != ends_.begin() && std::prev(above)->second > start)) {
      return testing::AssertionFailure() << size << " bytes at " << start << " overlap another block";
    }
    ends_[start] = start + size;
    return testing::AssertionSuccess();
  }
  void remove(std::uint64_t start) { ends_.erase(start); }

  /// Whether any gap below `end` can hold such a block.
  bool has_room(std::uint64_t end, std::uint64_t size, std::uint64_t alignment) const {
    std::uint64_t from = 0;
    const auto fits = [&](std::uint64_t to) {
      return (from + alignment - 1) / alignment * alignment + size <= to;
    };
    for (const auto& block : ends_) {
      if (fits(block.first)) return true;
      from = block.second;
    }
    return fits(end);
  }

 private:
  std::map<std::uint64_t, std::uint64_t> ends_;
};

/// From 1 to 2^`bits`, with every magnitude as likely as any other.
inline std::uint64_t any_size(std::mt19937_64& random, unsigned bits) {
  const std::uint64_t bound = std::uint64_t{1} << random() % (bits + 1);
  return 1 + random() % bound;
}

/// Takes a random element out.
template <class T>
T draw(std::mt19937_64& random, std::vector<T>& items) {
  std::swap(items[random() % items.size()], items.back());
  T item = items.back();
  items.pop_back();
  return item;
}

/// Anonymous memory with a capacity. Like leases, it keeps one extent ready when it is told to.
struct Pool final : allocator::Source {
  enum Kind { leases, private_memory, untouchable };

  explicit Pool(Kind its_kind = leases) : kind(its_kind) {}

  Kind kind;
  std::uint64_t capacity = UINT64_MAX;
  weft_status refusal = WEFT_OK;
  unsigned position_count = 1;
  static inline thread_local unsigned here = 0;
  std::function<void(const allocator::Extent&, const allocator::Growth&)> on_take = [](auto&&...) {};

  std::atomic<std::uint64_t> leased = 0;
  std::atomic<unsigned> requests = 0;
  std::atomic<unsigned> surprises = 0;  ///< requests that it had not been told to expect
  std::atomic<std::uint64_t> expected_bytes = 0;

  bool on_demand() const noexcept override { return kind == private_memory; }
  unsigned positions() const noexcept override { return position_count; }
  unsigned position() const noexcept override { return here; }
  void expect(const allocator::Growth& growth) noexcept override { expected_bytes = growth.wanted_bytes; }

  allocator::Extent take(const allocator::Growth& growth, allocator::Failure& failure) noexcept override {
    ++requests;
    const std::uint64_t ready_bytes = expected_bytes.exchange(0);
    if (ready_bytes < growth.needed_bytes || ready_bytes > growth.wanted_bytes) ++surprises;
    const std::size_t size = std::min(growth.wanted_bytes, capacity - leased);
    if (refusal != WEFT_OK || size < growth.needed_bytes) {
      failure.set(refusal != WEFT_OK ? refusal : WEFT_ERROR_POOL_FULL, "the test's pool refuses");
      return {};
    }
    const std::size_t mapped_bytes = size + allocator::huge_page_bytes;
    void* mapping = ::mmap(nullptr, mapped_bytes, kind == untouchable ? PROT_NONE : PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const std::size_t head = -reinterpret_cast<std::uintptr_t>(mapping) % allocator::huge_page_bytes;
    const allocator::Extent extent{static_cast<std::byte*>(mapping) + head, size, mapping};
    leased += size;
    on_take(extent, growth);
    return extent;
  }

  void give(const allocator::Extent& extent) noexcept override {
    ::munmap(extent.lease, extent.size_bytes + allocator::huge_page_bytes);
    leased -= extent.size_bytes;
  }
};

/// A heap as the C interface drives it. What fails gives null, and leaves its cause in `failure`.
struct DrivenHeap : allocator::Heap {
  using Heap::Heap;

  static inline thread_local allocator::Failure failure;

  void* get(std::size_t size, std::size_t alignment = 1) {
    void* block = nullptr;
    return cache().pop(allocator::class_of(size, alignment), block) ? block
                                                                    : allocate(size, alignment, fresh());
  }
  void* get_zeroed(std::size_t size) { return allocate_zeroed(size, fresh()); }
  void* change(void* block, std::size_t size) {
    void* moved = nullptr;
    if (!cache().resize(block, size, moved)) return reallocate(block, size, fresh());
    if (moved != block) put(block);
    return moved;
  }
  void put(void* block) {
    if (!cache().push(block)) free(block);
  }

  std::vector<void*> get_many(std::size_t count, std::size_t size) {
    std::vector<void*> blocks(count);
    for (void*& block : blocks) block = get(size);
    EXPECT_EQ(std::count(blocks.begin(), blocks.end(), nullptr), 0) << failure.sentence();
    return blocks;
  }
  void put_all(const std::vector<void*>& blocks) {
    for (void* block : blocks) put(block);
  }

 private:
  static allocator::Failure& fresh() { return failure = {}; }
};

inline testing::AssertionResult refused(void* block, weft_status status, std::string_view words = "") {
  const std::string_view sentence = DrivenHeap::failure.sentence();
  if (block == nullptr && DrivenHeap::failure.status() == status && sentence.find(words) != sentence.npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got " << block << " and \"" << sentence << '"';
}

}  // namespace weft::test
