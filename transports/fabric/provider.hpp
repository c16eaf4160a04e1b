// Finding a provider's description, and what weft knows of providers by name.
#pragma once

#include <string>

#include "transports/fabric/library.hpp"

namespace weft::fabric {

/// The name of the provider that weft offers, which never carries weft itself.
inline constexpr const char* own_provider = "weft";

/// Reliable datagram endpoints that suit weft, best first, or null. An empty `provider` means any, and an
/// empty `host` means any interface.
Info find_endpoints(const std::string& provider, const std::string& host, bool strict_registration);

/// As above, on the interface of `host` if the provider uses IP addresses. Throws if there is none.
Info describe_endpoint(const std::string& provider, const std::string& host, bool strict_registration);

/// "tcp" of "tcp;ofi_rxm".
std::string_view core_of(std::string_view provider) noexcept;

/// Whether the target's processor moves one-sided data. Such a provider checks a key only as a transfer
/// starts, so closing the key does not stop one that is under way.
bool is_software(std::string_view provider) noexcept;

}  // namespace weft::fabric
