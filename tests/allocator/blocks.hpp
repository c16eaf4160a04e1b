// Blocks whose contents show whether anything else has written to them.
#pragma once

#include <cstring>

#include "tests/allocator/model.hpp"

namespace weft::test {

struct Block {
  unsigned char* data = nullptr;
  std::size_t size = 0;
  unsigned char fill = 0;

  static Block filled(void* data, std::size_t size, unsigned char fill) {
    if (data == nullptr) throw std::runtime_error(DrivenHeap::failure.sentence());
    return {static_cast<unsigned char*>(std::memset(data, fill, size)), size, fill};
  }

  /// Plain, aligned or zeroed.
  static Block random(DrivenHeap& heap, std::mt19937_64& random, unsigned size_bits) {
    const std::size_t size = any_size(random, size_bits);
    const std::uint64_t kind = random() % 8;
    const std::size_t alignment = kind == 0 ? std::size_t{1} << random() % (size_bits + 2) : 1;
    auto* data = static_cast<unsigned char*>(kind == 1 ? heap.get_zeroed(size) : heap.get(size, alignment));
    EXPECT_TRUE(kind != 1 || data == nullptr || (Block{data, size, 0}.intact())) << size << " are not zeros";
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(data) % std::max(alignment, allocator::min_alignment), 0U);
    return filled(data, size, static_cast<unsigned char>(random()));
  }

  Block resized(DrivenHeap& heap, std::size_t new_size) const {
    auto* moved = static_cast<unsigned char*>(heap.change(data, new_size));
    EXPECT_TRUE(moved == nullptr || (Block{moved, std::min(size, new_size), fill}.intact()));
    return filled(moved, new_size, fill + 1);
  }

  std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(data); }
  bool intact() const { return data[0] == fill && std::memcmp(data, data + 1, size - 1) == 0; }
};

}  // namespace weft::test
