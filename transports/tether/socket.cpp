#include "transports/tether/socket.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <weft/types.hpp>

#include "base/error.hpp"

namespace weft::tether {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr socklen_t abstract_name_offset = offsetof(sockaddr_un, sun_path) + 1;

// A host that vanishes is given up after 30 s. A frozen process is not, since its kernel answers. A Unix
// socket refuses these options and needs none of them.
void tune(int socket) noexcept {
  const auto set = [socket](int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 15);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, 30'000);
}

}  // namespace

base::Rail ip_rail(const std::string& host, unsigned port) {
  const bool bare_v6 = host.find(':') != std::string::npos && !host.starts_with('[');
  return {base::Rail::Kind::ip,
          bare_v6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port)};
}

base::Rail serving_rail(const std::string& host, unsigned port) {
  const Address address(ip_rail(host, port));
  if (const std::string digits = address.host(); digits == "0.0.0.0" || digits == "::") {
    base::fail(Errc::bad_configuration,
               "cannot serve memory at {}: clients are told this address, so name one that they can reach",
               digits);
  }
  return address.rail();
}

Address::Address(const base::Rail& rail) {
  const std::string& text = rail.address;
  if (rail.kind == base::Rail::Kind::local) {
    auto& local = reinterpret_cast<sockaddr_un&>(storage_);
    if (text.size() >= sizeof local.sun_path) base::fail(Errc::malformed, "a Unix socket's name is too long");
    local.sun_family = AF_UNIX;
    size_ = abstract_name_offset + static_cast<socklen_t>(text.copy(local.sun_path + 1, text.size()));
    return;
  }

  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos) base::fail(Errc::malformed, "the address {} has no port", text);
  std::string host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), text.c_str() + colon + 1, &hints, &found)) {
    base::fail(Errc::no_path, "cannot resolve {}: {}", text, gai_strerror(failure));
  }
  const detail::Handle<addrinfo, freeaddrinfo> owner(found);
  size_ = found->ai_addrlen;
  std::memcpy(&storage_, found->ai_addr, size_);
}

Address Address::of(int socket) {
  Address address;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&address.storage_), &address.size_) != 0) {
    base::fail_system("read a socket's address");
  }
  return address;
}

Address Address::of(const sockaddr& address) noexcept {
  Address copy;
  copy.size_ = address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::memcpy(&copy.storage_, &address, copy.size_);
  return copy;
}

// Connecting a datagram socket sends nothing.
std::string Address::source() const {
  const base::Fd probe(socket(storage_.ss_family, SOCK_DGRAM | socket_flags, 0));
  if (!probe || connect(probe.get(), raw(), size_) != 0) {
    const int number = errno;
    base::fail(Errc::no_path, "cannot reach {}: {}", host(), base::system_reason(number));
  }
  return of(probe.get()).host();
}

std::string Address::host() const {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(raw(), size_, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

base::Rail Address::rail() const {
  if (is_local()) {
    const char* const name = reinterpret_cast<const sockaddr_un&>(storage_).sun_path + 1;
    return {base::Rail::Kind::local, {name, size_ - abstract_name_offset}};
  }
  return ip_rail(host(), port());
}

unsigned Address::port() const noexcept {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  std::uint16_t port = 0;
  std::memcpy(&port, reinterpret_cast<const char*>(&storage_) + offsetof(sockaddr_in, sin_port), sizeof port);
  return ntohs(port);
}

base::Fd Address::dial() const noexcept {
  base::Fd fd(socket(storage_.ss_family, SOCK_STREAM | socket_flags, 0));
  if (!fd) return fd;
  tune(fd.get());
  if (connect(fd.get(), raw(), size_) != 0 && errno != EINPROGRESS) {
    const int number = errno;
    fd.reset();
    errno = number;
  }
  return fd;
}

base::Fd Address::listen() const {
  base::Fd fd(socket(storage_.ss_family, SOCK_STREAM | socket_flags, 0));
  // Or the connections of a killed server would keep its successor from the port for a minute.
  const int on = 1;
  if (!is_local()) setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (!fd || bind(fd.get(), raw(), size_) != 0 || ::listen(fd.get(), SOMAXCONN) != 0) {
    const int number = errno;
    base::fail_system(fmt::format("serve memory at {}", is_local()    ? "a Unix socket"
                                                        : port() == 0 ? host()
                                                                      : rail().address),
                      number);
  }
  return fd;
}

base::Fd accept_from(int listener) noexcept {
  base::Fd fd(accept4(listener, nullptr, nullptr, socket_flags));
  if (fd) tune(fd.get());
  return fd;
}

}  // namespace weft::tether
