#include "transports/courier/name.hpp"

#include <arpa/inet.h>

#include <cstring>

#include "base/error.hpp"
#include "base/host.hpp"
#include "transports/tether/socket.hpp"

namespace weft::courier {

Name Name::make(const std::string& address, unsigned port) {
  Name name{
      .port = static_cast<std::uint16_t>(port), .id = base::random_u64(), .secret = base::Token::random()};
  std::memcpy(&name.host, base::Token::derived_from(base::host_identity()).bytes.data(), sizeof name.host);
  if (inet_pton(AF_INET, address.c_str(), name.ip.data()) == 1) {
    name.ip_version = 4;
  } else if (inet_pton(AF_INET6, address.c_str(), name.ip.data()) == 1) {
    name.ip_version = 6;
  } else {
    base::fail(Errc::bad_configuration, "other hosts cannot be told the address {}; use one with no scope",
               address);
  }
  return name;
}

std::optional<Name> Name::parse(std::span<const std::byte> bytes) noexcept {
  Name name;
  if (bytes.size() != sizeof name) return std::nullopt;
  std::memcpy(&name, bytes.data(), sizeof name);
  if (name.version != current_version || (name.ip_version != 4 && name.ip_version != 6)) return std::nullopt;
  return name;
}

std::string Name::address() const {
  std::array<char, INET6_ADDRSTRLEN> digits{};
  return inet_ntop(ip_version == 4 ? AF_INET : AF_INET6, ip.data(), digits.data(), digits.size());
}

bool Name::is_on_loopback() const noexcept {
  return ip_version == 4 ? ip[0] == IN_LOOPBACKNET
                         : std::memcmp(ip.data(), &in6addr_loopback, ip.size()) == 0;
}

base::Rail Name::local_rail() const {
  return {base::Rail::Kind::local, fmt::format("weft-courier-{:016x}", id)};
}

base::Rail Name::ip_rail() const { return tether::ip_rail(address(), port); }

std::string Name::text() const { return fmt::format("weft://{}/{:016x}", ip_rail().address, id); }

}  // namespace weft::courier
