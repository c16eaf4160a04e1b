#include "base/host.hpp"

#include <arpa/inet.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::base {
namespace {

/// The number after `key` at the start of a line; with no key, the file's first. "max" is no number.
std::optional<std::uint64_t> read_number(const std::string& file, std::string_view key = {}) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    std::uint64_t number = 0;
    if (line.starts_with(key) && std::istringstream(line.substr(key.size())) >> number) return number;
  }
  return std::nullopt;
}

/// What the two versions of control groups call the same things.
struct GroupFiles {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
};

constexpr GroupFiles unified{"/sys/fs/cgroup", "/memory.max", "/memory.current", "active_file ",
                             "inactive_file "};
constexpr GroupFiles legacy{"/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes",
                            "total_active_file ", "total_inactive_file "};

/// The least room in a group and its ancestors. The page cache counts as room, since it is reclaimed.
std::uint64_t room_in_group(const std::string& root, const GroupFiles& files, std::string group) {
  std::uint64_t room = UINT64_MAX;
  while (true) {
    const std::string folder = fmt::format("{}{}{}", root, files.mount, group);
    if (const auto limit = read_number(folder + files.limit)) {
      const std::uint64_t usage = read_number(folder + files.usage).value_or(0);
      const std::uint64_t cache = read_number(folder + "/memory.stat", files.active_cache).value_or(0) +
                                  read_number(folder + "/memory.stat", files.inactive_cache).value_or(0);
      room = std::min(room, *limit - std::min(*limit, usage - std::min(usage, cache)));
    }
    const std::size_t slash = group.rfind('/');
    if (slash == std::string::npos) return room;
    group.erase(slash);
  }
}

std::uint64_t room_in_kernel(const std::string& root) {
  if (const auto kib = read_number(root + "/proc/meminfo", "MemAvailable:")) return *kib * 1024;
  struct sysinfo info {};
  if (::sysinfo(&info) != 0) fail_system("learn how much memory is free");
  return std::uint64_t{info.freeram} * info.mem_unit;
}

}  // namespace

std::string boot_identity() {
  return std::string(trimmed(read_text_file("/proc/sys/kernel/random/boot_id", 64)));
}

std::string host_identity() {
  // A kernel built without network namespaces has no such file, and so is one namespace.
  struct stat network {};
  if (::stat("/proc/self/ns/net", &network) != 0) network.st_ino = 0;
  return fmt::format("{}/{}", boot_identity(), network.st_ino);
}

std::string canonical_address(const std::string& text) {
  in6_addr ip{};
  const std::string as_ipv6 = text.find(':') == std::string::npos ? "::ffff:" + text : text;
  if (::inet_pton(AF_INET6, as_ipv6.c_str(), &ip) != 1) return {};
  char spelt[INET6_ADDRSTRLEN] = {};
  return IN6_IS_ADDR_V4MAPPED(&ip) ? ::inet_ntop(AF_INET, &ip.s6_addr[12], spelt, sizeof spelt)
                                   : ::inet_ntop(AF_INET6, &ip, spelt, sizeof spelt);
}

std::string host_name() {
  utsname names{};
  if (::uname(&names) != 0) fail_system("learn this host's name");
  // The kernel says "(none)" until a name is set.
  const std::string name = names.nodename;
  return name.empty() || name == "(none)" ? "localhost" : name;
}

std::uint64_t available_memory_bytes(const std::string& root) {
  std::uint64_t room = room_in_kernel(root);
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (controllers.empty()) room = std::min(room, room_in_group(root, unified, group));
    if (controllers.find("memory") != std::string::npos) {
      room = std::min(room, room_in_group(root, legacy, group));
    }
  }
  return room;
}

}  // namespace weft::base
