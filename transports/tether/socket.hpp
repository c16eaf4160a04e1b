// Non-blocking stream sockets at the addresses that rails name.
#pragma once

#include <sys/socket.h>

#include <string>

#include "base/descriptor.hpp"
#include "base/fd.hpp"

namespace weft::tether {

class Address {
 public:
  /// Throws weft::Error. A host name is looked up here, and never again.
  explicit Address(const base::Rail& rail);

  /// Where a socket is bound.
  static Address of(int socket);
  /// Of IPv4 or IPv6.
  static Address of(const sockaddr& address) noexcept;

  bool is_local() const noexcept { return storage_.ss_family == AF_UNIX; }
  /// Of an IP address, in digits.
  std::string host() const;
  unsigned port() const noexcept;
  base::Rail rail() const;
  const sockaddr* raw() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }
  /// This host's address on the way to this one, in digits. Throws Errc::no_path if no route leads there.
  std::string source() const;

  /// Starts to connect. Gives no descriptor, and sets errno, if that fails at once.
  base::Fd dial() const noexcept;
  /// Throws weft::Error. Port 0 takes a free one.
  base::Fd listen() const;

 private:
  Address() = default;

  sockaddr_storage storage_{};
  socklen_t size_ = sizeof storage_;
};

/// HOST:PORT, with an IPv6 host in brackets.
base::Rail ip_rail(const std::string& host, unsigned port);

/// The same in digits, for clients to be told. Throws weft::Error if it stands for every address.
base::Rail serving_rail(const std::string& host, unsigned port);

/// Gives no descriptor, and sets errno, if none waits.
base::Fd accept_from(int listener) noexcept;

}  // namespace weft::tether
