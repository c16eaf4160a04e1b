// This host's network interfaces. Every rail has one: RoCE runs on it, and IP over InfiniBand follows its
// port.
#pragma once

#include <string>
#include <vector>

#include "base/config.hpp"
#include "base/fd.hpp"

namespace weft::tether {

struct Interface {
  std::string name;
  std::string address;  ///< in digits
  bool loopback = false;
};

/// One for each IP address.
std::vector<Interface> interfaces();
/// The one that has this address. Its name is empty if none does.
Interface interface_at(const std::string& address);
/// That of `provider.interface`, else `fabric.address`. Throws Errc::bad_configuration.
std::string address_to_serve(const base::Config& config);

/// Tells when any interface goes up or down. Where netlink is forbidden it never does.
class PortWatch {
 public:
  PortWatch() noexcept;

  /// Readable from a change until `clear`.
  int fd() const noexcept { return socket_.get(); }
  void clear() const noexcept;

  /// Whether it is known to be switched off, or to have no carrier.
  bool is_down(const std::string& interface) const noexcept;

 private:
  base::Fd socket_;
};

}  // namespace weft::tether
