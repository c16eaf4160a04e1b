// What agents store: persistent and block pools, in a directory and on a device, and a persistent heap in
// one.
#include <nlohmann/json.hpp>

#include "tests/formats/format.hpp"
#include "tests/formats/list.hpp"
#include "tests/system/stores/site.hpp"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

struct Pool {
  bool block;
  bool on_device;

  std::string table(const Folder& folder) const {
    return pool_table("store", std::string(block ? "kind = 'block'\n" : "persistent = true\n") +
                                   (on_device ? "device = '" + (folder / "device").string()
                                              : "size = '16M'\ndirectory = '" + (folder / "pool").string()) +
                                   "'");
  }
};

/// A new service, which learns all that it knows from the pool.
struct Served {
  Served(const Pool& pool, const Folder& folder) {
    fabric.add_agent({.memory = "", .config = pool.table(folder)});
  }

  Fabric fabric;
  Runtime runtime = client_of(fabric);
};

const std::map<std::string, std::size_t> regions{{"first", 12'288}, {"zweite \"Größe\"", 70'144}};

void write_regions(const Pool& pool, const Folder& folder) {
  if (pool.on_device) {
    write_file(folder / "device", "");
    fs::resize_file(folder / "device", 10_MiB);
  }
  const Served served(pool, folder);
  Queue queue = served.runtime.queue();
  const auto store = [&](const std::string& name, std::size_t size) {
    const Region region = served.runtime.acquire({.size = size,
                                                  .persistent = !pool.block,
                                                  .block = pool.block,
                                                  .name = name,
                                                  .lifetime = Lifetime::kept});
    EXPECT_OK(queue.put(region, 0, known_bytes(size, name.size())));
    EXPECT_OK(queue.persist(region, 0, size));
  };
  // It leaves a gap, and must not come back.
  store("released", 4096);
  for (const auto& [name, size] : regions) store(name, size);
  served.runtime.release("released");
}

void check_regions(const Pool& pool, const Folder& folder) {
  const Served served(pool, folder);
  std::map<std::string, std::size_t> listed;
  for (const auto& region :
       nlohmann::json::parse(run({{program("weft"), "leases", "--json"}, served.fabric.environment()}).out)) {
    listed[region.at("name")] = region.at("size_bytes");
    EXPECT_EQ(region.at("tenant"), "admin");
    EXPECT_EQ(region.at("kept"), true);
  }
  EXPECT_EQ(listed, regions);

  // What is made beside them starts as zeros, and takes none of their bytes.
  const Region added =
      served.runtime.acquire({.size = 64_KiB, .persistent = !pool.block, .block = pool.block});
  EXPECT_TRUE(all_zero(read_all(served.runtime, added)));
  EXPECT_OK(served.runtime.queue().put(added, 0, noise(added.size(), 1)));
  for (const auto& [name, size] : regions)
    EXPECT_TRUE(same_bytes(read_kept(served.runtime, name), known_bytes(size, name.size()))) << name;
}

fs::path file_in_pool(const Folder& folder, std::string_view extension) {
  for (const auto& entry : fs::directory_iterator(folder / "pool")) {
    if (entry.path().extension() == extension) return entry.path();
  }
  throw std::runtime_error("the pool has no file that ends in " + std::string(extension));
}

Format format_of(const std::string& name, const Pool& pool) {
  return {name, std::bind_front(write_regions, pool), std::bind_front(check_regions, pool),
          [pool](const Folder& folder) {
            return pool.on_device ? VersionByte{folder / "device", 8}
                                  : VersionByte::after(file_in_pool(folder, ".label"), "\"Version\":");
          }};
}

constexpr Pool directory{.block = false, .on_device = false};

void write_heap(const Folder& folder) {
  const Served served(directory, folder);
  const Region region =
      served.runtime.acquire({.size = 16_MiB, .mappable = true, .persistent = true, .name = "heap"});
  PersistentHeap heap(region);
  heap.find_or_create<std::uint64_t>("removed");
  heap.find_or_create<std::uint64_t>(longest_root_name, known_number);
  Node* last = heap.find_or_create<Node>("list");
  for (const std::uint64_t size : node_sizes) {
    heap.transact([&](Transaction& transaction) {
      last =
          (transaction.edit(last->next) = Node::fill(transaction.allocate(sizeof(Node) + size), size)).get();
    });
  }
  heap.remove_root("removed");
}

void check_heap(const Folder& folder) {
  const Served served(directory, folder);
  const Region region = served.runtime.attach("heap", {.mappable = true});
  PersistentHeap heap(region);
  EXPECT_EQ(heap.stats().blocks, node_sizes.size() + 2);
  heap.transact([&](Transaction& transaction) {
    for (const std::uint64_t size : node_sizes) std::memset(transaction.allocate(size), 0xff, size);
  });
  expect_known_roots(heap);
  heap.transact([&](Transaction& transaction) {
    for (Node* node = heap.find<Node>("list")->next.get(); node != nullptr; node = node->next.get())
      transaction.free(node);
  });
  EXPECT_EQ(heap.stats().blocks, node_sizes.size() + 2);
}

// The first word of the root object, whose offset follows libpmemobj's header and descriptor.
VersionByte version_of_heap(const Folder& folder) {
  const fs::path file = file_in_pool(folder, ".data");
  const std::string bytes = read_file(file);
  return {file, peek(std::as_bytes(std::span(bytes)), 4096 + 2048)};
}

}  // namespace

std::vector<Format> pool_formats() {
  return {format_of("persistent_directory", directory),
          format_of("persistent_device", {.block = false, .on_device = true}),
          format_of("block_directory", {.block = true, .on_device = false}),
          format_of("block_device", {.block = true, .on_device = true}),
          {"persistent_heap", write_heap, check_heap, version_of_heap}};
}

}  // namespace weft::test
