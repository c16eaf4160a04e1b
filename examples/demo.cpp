// What `./dev demo` runs under `weft up`: the same operations on mapped memory, over libfabric and on
// NVMe/TCP.
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <weft/weft.hpp>

using namespace weft::literals;

namespace {

void check(std::error_code error) {
  if (error) throw std::system_error(error);
}

void report(const std::string& what, bool right) {
  if (!right) throw std::runtime_error("wrong bytes: " + what);
  std::printf("  ok  %s\n", what.c_str());
}

/// Runs one operation, and says how often it crossed the fabric.
std::string cost_of(weft::Queue& queue, const weft::Operation& operation) {
  const std::uint64_t before = queue.stats().round_trips;
  check(queue.execute(operation));
  const std::uint64_t trips = queue.stats().round_trips - before;
  return ", in " + std::to_string(trips) + (trips == 1 ? " round trip" : " round trips");
}

void put_column(weft::Queue& queue, const weft::Region& region, weft::Arena& arena) {
  constexpr std::size_t rows = 1024;
  constexpr std::size_t columns = 8;
  std::vector<std::uint64_t> values(rows), matrix(rows * columns), expected(rows * columns);
  std::iota(values.begin(), values.end(), 1);
  for (std::size_t row = 0; row < rows; ++row) expected[row * columns] = values[row];

  const auto bytes = std::as_writable_bytes(std::span(matrix));
  const std::uint64_t offset = arena.allocate(bytes.size());
  check(queue.put(region, offset, bytes));
  const auto column = weft::Layout::strided(8, {{.count = rows, .stride = 8 * columns}});
  const auto cost = cost_of(
      queue, weft::Operation::put(region, offset, std::as_bytes(std::span(values))).region_layout(column));
  check(queue.get(region, offset, bytes));
  report("a layout wrote 1024 blocks of 8 bytes, 64 apart" + cost, matrix == expected);
}

void walk_list(weft::Queue& queue, const weft::Region& region, weft::Arena& arena) {
  constexpr std::uint64_t treasure = 0xfeed'f00d;
  constexpr int links = 8;
  std::uint64_t head = treasure;
  for (int i = 0; i < links; ++i) {
    const std::uint64_t node = arena.allocate(sizeof head);
    check(queue.put(region, node, std::as_bytes(std::span(&head, 1))));
    head = node;
  }

  weft::Chain chain;
  auto at = chain.argument(head);
  for (int i = 0; i < links; ++i) at = chain.load(at);
  const auto cost = cost_of(queue, weft::Operation::run(region, chain));
  report("a chain followed a list of 8 nodes" + cost, chain.result(at) == treasure);
}

void fill_heap(weft::Queue& queue, const weft::Region& region) {
  weft::Heap heap(region);
  std::pmr::vector<std::uint64_t> squares(&heap);
  for (std::uint64_t i = 0; i < 100'000; ++i) squares.push_back(i * i);

  std::vector<std::uint64_t> seen(squares.size());
  const auto offset = reinterpret_cast<const std::byte*>(squares.data()) - region.data();
  check(queue.get(region, offset, std::as_writable_bytes(std::span(seen))));
  report("a heap on the lease grew a std::pmr::vector to 100000 elements",
         std::equal(seen.begin(), seen.end(), squares.begin()));
}

void save_memory(weft::Queue& queue, const weft::Region& memory, const weft::Region& disk) {
  const std::span bytes(memory.data(), memory.size());
  std::iota(reinterpret_cast<std::uint8_t*>(bytes.data()),
            reinterpret_cast<std::uint8_t*>(bytes.data()) + bytes.size(), 0);
  check(queue.prepare(weft::Operation::put(disk, 8_MiB + 1, bytes)));
  check(queue.prepare(weft::Operation::persist(disk, 8_MiB + 1, bytes.size()).fenced()));
  queue.submit();
  std::array<weft::Completion, 2> completions;
  queue.reap(completions, completions.size());
  for (const weft::Completion& completion : completions) check(completion.error());

  std::vector<std::byte> seen(bytes.size());
  check(queue.get(disk, 8_MiB + 1, seen));
  report("one submission copied 4 MiB of memory to an odd offset and flushed it",
         std::ranges::equal(seen, bytes));
}

}  // namespace

int main() try {
  for (const weft::Path path : {weft::Path::mapped, weft::Path::fabric, weft::Path::nvme}) {
    const bool block = path == weft::Path::nvme;
    const auto runtime = weft::Runtime::open({.transport = block ? weft::Path::mapped : path});
    const auto region = runtime.acquire({.size = 16_MiB, .block = block});
    auto queue = runtime.queue();
    std::printf("Leased 16 MiB from pool %s: %s\n", region.pool().c_str(), region.path_reason().c_str());

    weft::Arena arena(region);
    put_column(queue, region, arena);
    walk_list(queue, region, arena);
    if (path == weft::Path::mapped) fill_heap(queue, runtime.acquire({.size = 16_MiB, .mappable = true}));
    if (block) save_memory(queue, runtime.acquire({.size = 4_MiB, .mappable = true}), region);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "demo: %s\n", error.what());
  return 1;
}
