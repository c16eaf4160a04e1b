#include "transports/tether/ports.hpp"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <weft/types.hpp>

#include "base/error.hpp"
#include "base/loopback.hpp"
#include "base/text.hpp"
#include "transports/tether/socket.hpp"

namespace weft::tether {

std::vector<Interface> interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const detail::Handle<ifaddrs, freeifaddrs> owner(first);
  std::vector<Interface> found;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const int family = each->ifa_addr != nullptr ? each->ifa_addr->sa_family : AF_UNSPEC;
    if (family != AF_INET && family != AF_INET6) continue;
    const std::string_view label = each->ifa_name;
    found.push_back({std::string(label.substr(0, label.find(':'))), Address::of(*each->ifa_addr).host(),
                     (each->ifa_flags & IFF_LOOPBACK) != 0});
  }
  return found;
}

Interface interface_at(const std::string& address) {
  for (Interface& interface : interfaces()) {
    if (interface.address == address || (interface.loopback && base::is_loopback(address))) return interface;
  }
  return {.address = address};
}

std::string address_to_serve(const base::Config& config) {
  const std::string& wanted = config.provider.interface;
  if (wanted.empty()) return config.fabric.address;
  std::string found;
  std::vector<std::string> names;
  for (const Interface& interface : interfaces()) {
    if (std::ranges::count(names, interface.name) == 0) names.push_back(interface.name);
    if (interface.name != wanted || interface.address.starts_with("fe80:")) continue;
    if (interface.address.find(':') == std::string::npos) return interface.address;
    if (found.empty()) found = interface.address;
  }
  if (!found.empty()) return found;
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  base::fail(Errc::bad_configuration, "provider.interface is {}, but those with an IP address are {}",
             base::cited(wanted), list);
}

PortWatch::PortWatch() noexcept
    : socket_(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE)) {
  const sockaddr_nl address{.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};
  if (bind(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) socket_.reset();
}

void PortWatch::clear() const noexcept {
  std::array<char, 64> start{};
  while (recv(fd(), start.data(), start.size(), 0) > 0 || errno == ENOBUFS) errno = 0;
}

bool PortWatch::is_down(const std::string& interface) const noexcept {
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  return ioctl(fd(), SIOCGIFFLAGS, &request) == 0 && (request.ifr_flags & IFF_RUNNING) == 0;
}

}  // namespace weft::tether
