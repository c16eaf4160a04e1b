#include "tests/fuzz/support/target.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::fuzz {

void require(bool holds, std::string_view promise, std::string_view detail) {
  if (holds) return;
  fmt::print(stderr, "broken: {}\n{}\n", promise, base::printable(detail));
  std::abort();
}

void check_sentence(const Error& error) {
  const std::string_view sentence = error.what();
  base::log(base::LogLevel::debug, "{}", sentence);
  require(!sentence.empty() && base::printable(sentence) == sentence, "an error is one printable line",
          sentence);
}

std::vector<std::string_view> pieces_of(std::string_view input) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; (end = input.find(separator)) != std::string_view::npos;) {
    pieces.push_back(input.substr(0, end));
    input.remove_prefix(end + separator.size());
  }
  pieces.push_back(input);
  return pieces;
}

std::string joined(const std::vector<std::string>& pieces) {
  std::string whole;
  for (const std::string& piece : pieces)
    whole.append(&piece == pieces.data() ? "" : separator).append(piece);
  return whole;
}

unsigned take_byte(std::string_view& input) noexcept {
  if (input.empty()) return 0;
  const auto first = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  return first;
}

std::span<std::byte> guarded(std::size_t size_bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t size = base::round_up(size_bytes, page);
  void* const all = mmap(nullptr, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (all == MAP_FAILED) base::fail_system("map memory");
  std::byte* const first = static_cast<std::byte*>(all) + page;
  if (mprotect(first, size, PROT_READ | PROT_WRITE) != 0) base::fail_system("map memory");
  return {first + size - size_bytes, size_bytes};
}

std::string file_with(std::string_view text) {
  static const base::Fd file(memfd_create("input", MFD_CLOEXEC));
  const auto size = static_cast<ssize_t>(text.size());
  require(ftruncate(file.get(), size) == 0 && pwrite(file.get(), text.data(), text.size(), 0) == size,
          "a file in memory can be written");
  return fmt::format("/proc/self/fd/{}", file.get());
}

std::pair<base::Fd, base::Fd> socket_pair() {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) == 0,
          "no descriptor leaks");
  return {base::Fd(ends[0]), base::Fd(ends[1])};
}

void send_bytes(const base::Fd& socket, std::string_view bytes) noexcept {
  send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::string receive_bytes(const base::Fd& socket) {
  std::string bytes;
  std::array<char, 16384> block;
  for (ssize_t count = 0; (count = recv(socket.get(), block.data(), block.size(), 0)) > 0;)
    bytes.append(block.data(), count);
  return bytes;
}

}  // namespace weft::fuzz
