// What the fixtures of both kinds of heap hold: a number, and a list with a block of each order of size.
#pragma once

#include "tests/formats/format.hpp"
#include "tests/support/checks.hpp"

namespace weft::test {

inline const std::string longest_root_name(56, 'n');
inline constexpr std::uint64_t known_number = 0x0123'4567'89ab'cdef;
inline const std::vector<std::uint64_t> node_sizes{1, 100, 3000, 40'000, 300'000};

/// Its bytes follow it.
struct Node {
  static Node* fill(void* block, std::uint64_t size) {
    Node* const node = ::new (block) Node{size};
    copy(node->bytes(), known_bytes(size, size));
    return node;
  }

  std::span<std::byte> bytes() { return {reinterpret_cast<std::byte*>(this + 1), size}; }

  std::uint64_t size = 0;
  OffsetPtr<Node> next{};
};

template <class AnyHeap>
void expect_known_roots(const AnyHeap& heap) {
  EXPECT_EQ(heap.find("removed"), nullptr);
  const auto* const number = heap.template find<std::uint64_t>(longest_root_name);
  const Node* const list = heap.template find<Node>("list");
  ASSERT_TRUE(number != nullptr && list != nullptr);
  EXPECT_EQ(*number, known_number);
  std::vector<std::uint64_t> sizes;
  for (Node* node = list->next.get(); node != nullptr; node = node->next.get()) {
    sizes.push_back(node->size);
    EXPECT_TRUE(same_bytes(node->bytes(), known_bytes(node->size, node->size)));
  }
  EXPECT_EQ(sizes, node_sizes);
}

}  // namespace weft::test
