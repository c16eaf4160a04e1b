// What the allocators' tests share: a model of the blocks that are out, and a pool to lease from.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <atomic>
#include <map>
#include <random>

#include "allocator/extent.hpp"
#include "base/error.hpp"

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

/// Anonymous memory with a capacity.
struct Pool {
  std::uint64_t capacity = UINT64_MAX;
  int protection = PROT_READ | PROT_WRITE;
  std::function<void()> on_request = [] {};
  std::atomic<std::uint64_t> leased = 0;
  std::atomic<unsigned> requests = 0;

  allocator::ExtentSource source() {
    return [this](std::uint64_t size) {
      ++requests;
      on_request();
      if (size > capacity - leased) base::fail(Errc::pool_full, "the test's pool is full");
      void* data = ::mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (data == MAP_FAILED) base::fail_system("map");
      leased += size;
      const auto give_back = [this, size](void* start) {
        ::munmap(start, size);
        leased -= size;
      };
      return allocator::Extent{{static_cast<std::byte*>(data), size}, {data, give_back}};
    };
  }
};

}  // namespace weft::test
