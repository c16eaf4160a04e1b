#include "allocator/host/nodes.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

namespace weft::allocator {
namespace {

// The same on every architecture that weft runs on. Older headers lack it.
constexpr long sys_set_mempolicy_home_node = 450;

class RealNodes final : public Nodes {};
constinit const RealNodes real_nodes;

/// The number after a label, or 0.
std::uint64_t field(std::string_view text, std::string_view label) noexcept {
  std::size_t at = text.find(label);
  if (at == std::string_view::npos) return 0;
  std::uint64_t value = 0;
  for (at = text.find_first_not_of(' ', at + label.size()); at < text.size(); ++at) {
    if (text[at] < '0' || text[at] > '9') break;
    value = value * 10 + (text[at] - '0');
  }
  return value;
}

int errno_of(long result) noexcept { return result == 0 ? 0 : errno; }

}  // namespace

NodeRoom parse_room(std::string_view meminfo) noexcept {
  if (meminfo.find(" MemFree:") == std::string_view::npos) return {};
  const auto bytes = [&](std::string_view label) { return field(meminfo, label) * 1024; };
  const std::uint64_t cache = bytes(" Active(file):") + bytes(" Inactive(file):");
  const std::uint64_t spare = bytes(" MemFree:") + cache + bytes(" SReclaimable:") / 2;
  // Stands for the kernel's watermarks, and the cache that it cannot do without.
  const std::uint64_t reserve = std::min(bytes(" MemTotal:") / 32, std::uint64_t{1} << 30);
  return {.available_bytes = spare - std::min(spare, reserve),
          .anonymous_bytes = bytes(" AnonPages:"),
          .free_hugetlb_bytes = field(meminfo, " HugePages_Free:") << 21};
}

const Nodes& Nodes::real() noexcept { return real_nodes; }

// Through `syscall`, because `open` and `read` are points of cancellation and `malloc` must not be one.
NodeRoom Nodes::room(unsigned node) const noexcept {
  std::array<char, 3072> text;
  std::snprintf(text.data(), text.size(), "/sys/devices/system/node/node%u/meminfo", node);
  const long fd = ::syscall(SYS_openat, AT_FDCWD, text.data(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const long count = ::syscall(SYS_read, fd, text.data(), text.size());
  ::syscall(SYS_close, fd);
  return count <= 0 ? NodeRoom{} : parse_room({text.data(), static_cast<std::size_t>(count)});
}

int Nodes::bind(std::span<std::byte> range, int mode, const NodeSet& nodes) const noexcept {
  // The kernel reads one bit fewer than it is told to.
  return errno_of(
      ::syscall(SYS_mbind, range.data(), range.size(), long{mode}, nodes.words(), max_nodes + 1UL, 0UL));
}

int Nodes::start_at(std::span<std::byte> range, unsigned node) const noexcept {
  return errno_of(::syscall(sys_set_mempolicy_home_node, range.data(), range.size(), std::size_t{node}, 0UL));
}

}  // namespace weft::allocator
