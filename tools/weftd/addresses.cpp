#include "tools/weftd/addresses.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>

#include <charconv>
#include <set>
#include <weft/types.hpp>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/host.hpp"
#include "base/text.hpp"

namespace weft::daemon {
namespace {

using Addresses = detail::Handle<addrinfo, freeaddrinfo>;

/// Empty unless it is an IP address.
std::string text_of(const sockaddr* address) {
  char text[INET6_ADDRSTRLEN] = {};
  if (address != nullptr && address->sa_family == AF_INET) {
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, text, sizeof text);
  } else if (address != nullptr && address->sa_family == AF_INET6) {
    inet_ntop(AF_INET6, &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr, text, sizeof text);
  }
  return text;
}

/// With a port, since a socket cannot be connected to none.
Addresses resolve(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), "443", &hints, &found); error != 0) {
    base::fail(Errc::invalid_argument, "cannot find the address of \"{}\": {}", host, ::gai_strerror(error));
  }
  return Addresses(found);
}

}  // namespace

ListenAddress parse_listen_address(const std::string& text) {
  std::string_view rest = base::trimmed(text);
  if (base::folded(rest).starts_with("https://")) rest.remove_prefix(rest.find("//") + 2);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const std::size_t colon = rest.rfind(':');
  std::string_view host = rest.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);

  std::uint16_t port = 0;
  const char* end = rest.data() + rest.size();
  if (colon != std::string_view::npos && !host.empty() &&
      (bracketed || host.find(':') == std::string_view::npos)) {
    const auto [stop, error] = std::from_chars(rest.data() + colon + 1, end, port);
    if (error == std::errc() && stop == end) return {std::string(host), port};
  }
  base::fail(
      Errc::invalid_argument,
      "cannot listen on \"{}\"; write HOST:PORT, such as 0.0.0.0:8443 or [::1]:8443, with a port up to 65535",
      text);
}

std::string address_of(const std::string& host) { return text_of(resolve(host)->ai_addr); }

bool is_wildcard(const std::string& host) {
  const std::string address = address_of(host);
  return address == "0.0.0.0" || address == "::";
}

std::vector<std::string> names_for(const std::string& host) {
  std::set<std::string> names{host, address_of(host), base::host_name(), "localhost"};
  if (is_wildcard(host)) {
    ifaddrs* first = nullptr;
    if (::getifaddrs(&first) != 0) base::fail_system("list this host's addresses");
    const detail::Handle<ifaddrs, freeifaddrs> owner(first);
    for (const ifaddrs* at = first; at != nullptr; at = at->ifa_next) names.insert(text_of(at->ifa_addr));
  }
  names.erase("");
  return {names.begin(), names.end()};
}

std::string address_towards(const std::string& host) {
  const Addresses addresses = resolve(host);
  std::string best;
  for (const addrinfo* at = addresses.get(); at != nullptr; at = at->ai_next) {
    // Connecting a datagram socket chooses its route and sends nothing.
    const base::Fd socket(::socket(at->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage local{};
    socklen_t length = sizeof local;
    auto* address = reinterpret_cast<sockaddr*>(&local);
    if (::connect(socket.get(), at->ai_addr, at->ai_addrlen) != 0 ||
        ::getsockname(socket.get(), address, &length) != 0) {
      continue;
    }
    if (at->ai_family == AF_INET) return text_of(address);
    if (best.empty()) best = text_of(address);
  }
  if (best.empty())
    base::fail(Errc::no_path, "no route leads to {}; check the URL and this host's network", host);
  return best;
}

}  // namespace weft::daemon
