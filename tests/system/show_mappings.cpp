// Uses a region as its environment says, then prints what the process has mapped.
#include <fstream>
#include <iostream>
#include <weft/weft.hpp>

int main() try {
  const auto runtime = weft::Runtime::open();
  const auto region = runtime.acquire({.size = 1 << 20});
  auto queue = runtime.queue();
  std::vector<std::byte> bytes(8192);
  const weft::Pin pin = runtime.pin(bytes);
  if (const auto error = queue.put(region, 0, weft::Layout::strided(8, {{1024, 64}}), bytes)) {
    throw std::system_error(error);
  }
  std::cout << std::ifstream("/proc/self/maps").rdbuf();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
