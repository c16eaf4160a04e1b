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

  bool is_local() const noexcept { return storage_.ss_family == AF_UNIX; }
  /// Of an IP address, in digits.
  std::string host() const;
  base::Rail rail() const;

  /// Starts to connect. Gives no descriptor, and sets errno, if that fails at once.
  base::Fd dial() const noexcept;
  /// Throws weft::Error. Port 0 takes a free one.
  base::Fd listen() const;

 private:
  Address() = default;

  const sockaddr* raw() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }

  sockaddr_storage storage_{};
  socklen_t size_ = sizeof storage_;
};

/// HOST:PORT, with an IPv6 host in brackets.
base::Rail ip_rail(const std::string& host, unsigned port);

/// Gives no descriptor, and sets errno, if none waits.
base::Fd accept_from(int listener) noexcept;

}  // namespace weft::tether
