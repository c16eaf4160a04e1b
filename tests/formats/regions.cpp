// What programs store with no daemon: shared heaps, windows and tickets.
#include "base/descriptor.hpp"
#include "tests/formats/list.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

void write_shared_heap(const Folder& folder) {
  const Region region = Runtime::open().acquire({.size = 1_MiB, .mappable = true});
  SharedHeap heap(region);
  heap.find_or_create<std::uint64_t>("removed");
  heap.find_or_create<std::uint64_t>(longest_root_name, known_number);
  Node* last = heap.find_or_create<Node>("list");
  std::vector<void*> gaps;
  for (const std::uint64_t size : node_sizes) {
    gaps.push_back(heap.allocate(size / 4 + 1));
    last = Node::fill(heap.allocate_into(last->next, sizeof(Node) + size), size);
  }
  for (void* const gap : gaps) heap.free(gap);
  heap.remove_root("removed");
  write_file(folder / "region", {reinterpret_cast<const char*>(region.data()), region.size()});
}

void check_shared_heap(const Folder& folder) {
  const std::string stored = read_file(folder / "region");
  const Region region = Runtime::open().acquire({.size = stored.size(), .mappable = true});
  copy(memory_of(region), std::as_bytes(std::span(stored)));
  SharedHeap heap(region);
  heap.check();
  EXPECT_EQ(heap.stats().blocks, node_sizes.size() + 2);
  for (const std::uint64_t size : node_sizes) std::memset(heap.allocate(size / 4 + 1), 0xff, size / 4 + 1);
  expect_known_roots(heap);
  for (Node* node = heap.find<Node>("list")->next.get(); node != nullptr;)
    heap.free(std::exchange(node, node->next.get()));
  heap.check();
  EXPECT_EQ(heap.stats().blocks, node_sizes.size() + 2);
}

constexpr std::uint64_t window_bytes = 64_KiB;

Region map_window(const Folder& folder, unsigned rank) {
  return Runtime::open().map({.path = folder / "window", .rank = rank, .coherent = true});
}

void write_window(const Folder& folder) {
  write_file(folder / "window", std::string(64_KiB + window_bytes, '\0'));
  copy(memory_of(map_window(folder, 0)), known_bytes(window_bytes, 1));
}

void check_window(const Folder& folder) {
  // Rank 1 never sets a window up, so it comes first.
  for (const unsigned rank : {1, 0})
    EXPECT_TRUE(same_bytes(memory_of(map_window(folder, rank)), known_bytes(window_bytes, 1)));
}

/// It has every property that a descriptor can have. The addresses are reserved for documentation.
base::Descriptor known_descriptor() {
  using Kind = base::Rail::Kind;
  const base::Copy served{
      .server = 0xfedc'ba98'7654'3210,
      .host = "one",
      .rails = {{Kind::local, "socket"}, {Kind::ip, "192.0.2.1:1"}, {Kind::ip, "[2001:db8::1]:2"}},
      .ordering = base::Ordering::mirrored};
  const base::Copy guarded{.server = 2, .host = "two", .guarded = true, .ordering = base::Ordering::moving};
  const base::Copy volume{
      .server = 3,
      .host = "three",
      .rails = {{Kind::nvme_tcp, "192.0.2.3:4420"}, {Kind::nvme_rdma, "192.0.2.4:4420"}},
      .space = base::Namespace{"nqn.subsystem", 7, "nqn.host", "key", "other key", true, false, true}};
  const base::Copy foreign{
      .server = 4, .host = "four", .device = base::DeviceRange{"Box.1", "serial", 4_GiB}};
  return {.epoch = 5,
          .size_bytes = 8_GiB,
          .rights = base::Rights::read_write,
          .token = base::Token::from_hex("000102030405060708090a0b0c0d0e0f"),
          .extents = {{0, 1_MiB, {served, guarded}}, {1_MiB, 8_GiB - 1_MiB, {volume, foreign}}},
          .partition = 0x1234};
}

}  // namespace

std::vector<Format> region_formats() {
  return {{"shared_heap", write_shared_heap, check_shared_heap,
           [](const Folder& folder) {
             return VersionByte{folder / "region", 6};
           }},
          {"window", write_window, check_window,
           [](const Folder& folder) {
             return VersionByte{folder / "window", 24};
           }},
          {"ticket", [](const Folder& folder) { write_file(folder / "ticket", to_text(known_descriptor())); },
           [](const Folder& folder) {
             EXPECT_TRUE(base::parse_descriptor(read_file(folder / "ticket")) == known_descriptor());
           },
           [](const Folder& folder) { return VersionByte::after(folder / "ticket", "\"Version\":"); }}};
}

}  // namespace weft::test
