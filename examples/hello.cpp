// Leases memory, writes to it and reads it back. With WEFT_SERVICE set, it may be another host's.
#include <iostream>
#include <weft/weft.hpp>

using namespace weft::literals;

int main() try {
  auto runtime = weft::Runtime::open();
  auto region = runtime.acquire({.size = 1_MiB});
  auto queue = runtime.queue();

  const std::string sent = "hello, weft";
  std::string received(sent.size(), '?');
  std::error_code error = queue.put(region, 0, std::as_bytes(std::span(sent)));
  if (!error) error = queue.get(region, 0, std::as_writable_bytes(std::span(received)));
  if (error) throw std::system_error(error);

  std::cout << received << " (" << region.path_reason() << ")\n";
  return received == sent ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
