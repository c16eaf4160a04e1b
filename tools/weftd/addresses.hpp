// This host's addresses.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::daemon {

struct ListenAddress {
  std::string host;
  std::uint16_t port = 0;
};

/// HOST:PORT or [HOST]:PORT. Throws.
ListenAddress parse_listen_address(const std::string& text);

/// The IP address that a listener on `host` takes. Throws.
std::string address_of(const std::string& host);

/// Whether it is 0.0.0.0 or ::, in any spelling.
bool is_wildcard(const std::string& host);

/// What clients may call a listener on `host`.
std::vector<std::string> names_for(const std::string& host);

/// The local address that packets to `host` leave from. Throws.
std::string address_towards(const std::string& host);

}  // namespace weft::daemon
