#include "allocator/bookkeeping.hpp"

#include <cstdlib>

namespace weft::allocator {

void* take_bookkeeping(std::size_t size_bytes) noexcept {
  void* memory = nullptr;
  return ::posix_memalign(&memory, 64, size_bytes) == 0 ? memory : nullptr;
}

void give_bookkeeping(void* memory) noexcept { std::free(memory); }

}  // namespace weft::allocator
