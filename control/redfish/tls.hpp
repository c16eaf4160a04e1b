// Keys and certificates, which weftd makes for itself.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::control {

/// Both in PEM.
struct Identity {
  std::string certificate;
  std::string key;

  friend bool operator==(const Identity&, const Identity&) = default;
};

Identity make_authority();

/// A server's identity for these IP addresses and DNS names. Throws if the authority cannot be read.
Identity issue(const Identity& authority, const std::vector<std::string>& hosts);

/// What Origin::public_key takes.
std::string public_key_of(const Identity& identity);

/// SHA-256, in base64. Tokens are long and random, so they need neither salt nor stretching.
std::string digest_of(std::string_view bytes);

}  // namespace weft::control
