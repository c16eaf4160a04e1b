// A tour of the interface: a lease, transfers, a layout, a chain and the allocators.
#include <iostream>
#include <weft/weft.hpp>
using namespace weft::literals;

int main() try {
  // clang-format off
  auto runtime = weft::Runtime::open();              // WEFT_SERVICE if set, else this host's own memory
  auto region  = runtime.acquire({.size = 64_MiB});  // a lease: renewed for you, returned by the destructor
  auto queue   = runtime.queue();                    // one per thread

  std::vector<std::byte> bytes(8192), buffer(8192);
  std::error_code error = queue.put(region, 4096, bytes);   // spans of bytes
  error = queue.get(region, 4096, buffer);

  // 1024 blocks of 8 bytes, 64 bytes apart in the region and packed in `bytes`. Built once, used often.
  const auto column = weft::Layout::strided(8, {{.count = 1024, .stride = 64}});
  error = queue.put(region, 0, column, bytes);
  error = queue.get(region, 0, column, buffer);

  // Follows two 64-bit offsets and reads the record at the end, in one round trip.
  weft::Chain chain;
  auto at = chain.load(0);
  at = chain.load(at);
  chain.get(at, buffer);
  error = queue.run(region, chain);

  weft::Heap heap(runtime, {.tier = weft::Tier::capacity});   // a std::pmr::memory_resource
  std::pmr::vector<double> samples(&heap);

  auto near = runtime.acquire({.size = 64_MiB, .mappable = true});   // near.data() is a pointer
  weft::Heap fixed(near);                                            // pointers within one mappable region
  weft::Arena arena(region);                                         // offsets within any region
  // clang-format on

  // All of that moved zeros. Once more, with bytes that can be told apart.
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i % 251);
  const std::uint64_t record = arena.allocate(column.extent());
  if (!error) error = queue.put(region, record, column, bytes);
  if (!error) error = queue.get(region, record, column, buffer);
  bool right = buffer == bytes;

  buffer.assign(buffer.size(), std::byte{0});
  if (!error) error = queue.put(region, 1_MiB, bytes);
  if (!error) error = queue.store(region, 0, std::uint64_t{64});
  if (!error) error = queue.store(region, 64, 1_MiB);
  if (!error) error = queue.run(region, chain);
  if (error) throw std::system_error(error);
  right = right && buffer == bytes;

  samples.assign(1000, 0.5);
  const std::pmr::vector<double> copy(samples, &fixed);
  const auto* start = reinterpret_cast<const std::byte*>(copy.data());
  right = right && copy == samples && start >= near.data() && start < near.data() + near.size();

  std::cout << (right ? "every byte is right (" : "wrong bytes (") << region.path_reason() << ")\n";
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
