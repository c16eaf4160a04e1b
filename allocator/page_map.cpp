#include "allocator/page_map.hpp"

#include <sys/mman.h>

namespace weft::allocator {

constinit std::array<std::atomic<PageMap::Leaf*>, PageMap::root_leaves> PageMap::root{};

bool PageMap::cover(Range range) noexcept {
  constexpr std::uint64_t leaf_bytes = leaf_pages * page_bytes;
  const std::uint64_t last = (range.end() - 1) / leaf_bytes;
  if (last >= root_leaves) return false;
  for (std::uint64_t index = range.start / leaf_bytes; index <= last; ++index) {
    if (root[index] != nullptr) continue;
    void* memory = ::mmap(nullptr, sizeof(Leaf), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return false;
    ::madvise(memory, sizeof(Leaf), MADV_NOHUGEPAGE);
    Leaf* absent = nullptr;
    if (!root[index].compare_exchange_strong(absent, static_cast<Leaf*>(memory)))
      ::munmap(memory, sizeof(Leaf));
  }
  return true;
}

bool PageMap::has_span_in(Range range) noexcept {
  for (std::uintptr_t page = range.start / page_bytes; page * page_bytes < range.end(); ++page) {
    const Leaf* leaf = leaf_of(page);
    if (leaf == nullptr) {
      page |= leaf_pages - 1;
    } else if (leaf->spans[page % leaf_pages] != nullptr) {
      return true;
    }
  }
  return false;
}

}  // namespace weft::allocator
