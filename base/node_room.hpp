// How much a NUMA node can still give. It needs nothing but the C library, since libweft-malloc uses it too.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <string_view>

namespace weft::base {

struct NodeRoom {
  std::uint64_t available_bytes = UINT64_MAX;  ///< free or easy to reclaim; the default means unknown
  std::uint64_t anonymous_bytes = 0;           ///< touched private memory, of all processes
};

/// From the text of a node's `meminfo` in sysfs.
inline NodeRoom parse_room(std::string_view meminfo) noexcept {
  if (meminfo.find(" MemFree:") == std::string_view::npos) return {};
  const auto bytes = [&](std::string_view label) {
    std::uint64_t kib = 0;
    std::size_t at = meminfo.find(label);
    if (at == std::string_view::npos) return kib;
    for (at = meminfo.find_first_not_of(' ', at + label.size()); at < meminfo.size(); ++at) {
      if (meminfo[at] < '0' || meminfo[at] > '9') break;
      kib = kib * 10 + (meminfo[at] - '0');
    }
    return kib * 1024;
  };
  const std::uint64_t cache = bytes(" Active(file):") + bytes(" Inactive(file):");
  const std::uint64_t spare = bytes(" MemFree:") + cache + bytes(" SReclaimable:") / 2;
  // Stands for the kernel's watermarks, and the cache that it cannot do without.
  const std::uint64_t reserve = std::min(bytes(" MemTotal:") / 32, std::uint64_t{1} << 30);
  return {.available_bytes = spare - std::min(spare, reserve), .anonymous_bytes = bytes(" AnonPages:")};
}

/// Through `syscall`, because `open` and `read` are points of cancellation and `malloc` must not be one.
inline NodeRoom room_on_node(unsigned node) noexcept {
  std::array<char, 3072> text;
  std::snprintf(text.data(), text.size(), "/sys/devices/system/node/node%u/meminfo", node);
  const long fd = ::syscall(SYS_openat, AT_FDCWD, text.data(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const long count = ::syscall(SYS_read, fd, text.data(), text.size());
  ::syscall(SYS_close, fd);
  return count <= 0 ? NodeRoom{} : parse_room({text.data(), static_cast<std::size_t>(count)});
}

}  // namespace weft::base
