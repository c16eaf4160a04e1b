// Addresses that mean something else on every host.
#pragma once

#include <arpa/inet.h>

#include <string>

namespace weft::base {

/// Whether it is an IP address in 127.0.0.0/8, in either family's spelling, or ::1.
inline bool is_loopback(const std::string& address) {
  in6_addr ip{};
  const std::string as_ipv6 = address.find(':') == std::string::npos ? "::ffff:" + address : address;
  if (::inet_pton(AF_INET6, as_ipv6.c_str(), &ip) != 1) return false;
  return IN6_IS_ADDR_LOOPBACK(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[12] == IN_LOOPBACKNET);
}

}  // namespace weft::base
