// Leases a region through the public interface, prints its pool and path, and keeps writing and checking it.
// Usage: control_holder mappable|any [once|row]
// With `row` it prints how many KiB cross the wire for a get of 256 KiB in blocks with gaps as long.
#include <cstdio>
#include <cstring>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

using namespace weft::literals;

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("say `mappable` or `any`");
  const auto runtime = weft::Runtime::open();
  const auto region = runtime.acquire({.size = 4_MiB, .mappable = std::strcmp(argv[1], "mappable") == 0});
  auto queue = runtime.queue();
  std::vector<std::byte> written(1_MiB);
  std::vector<std::byte> read(written.size());
  if (argc > 2 && std::strcmp(argv[2], "row") == 0) {
    const auto row = weft::Layout::strided(4_KiB, {{.count = 64, .stride = 8_KiB}});
    if (const std::error_code error = queue.get(region, 0, row, std::span(read).first(row.size())))
      throw std::system_error(error);
    return std::puts(std::to_string(queue.stats().wire_bytes / 1_KiB).c_str()) < 0 ? 1 : 0;
  }
  for (unsigned round = 0;; ++round) {
    if (const std::error_code error = queue.get(region, 1_MiB, read)) throw std::system_error(error);
    if (read != written) throw std::runtime_error("the region does not hold what it should");
    if (round == 1) {
      std::printf("%s %s\n", region.pool().c_str(),
                  region.path() == weft::Path::mapped ? "mapped" : "fabric");
      std::fflush(stdout);
      if (argc > 2) return 0;
    }
    std::memset(written.data() + round % 4096, static_cast<int>(round + 1), written.size() - 4096);
    if (const std::error_code error = queue.put(region, 1_MiB, written)) throw std::system_error(error);
    // Other processes need the cores.
    std::this_thread::sleep_for(std::chrono::milliseconds(round == 0 ? 0 : 5));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
