// Where a server is, and the credentials for it.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "base/config.hpp"

namespace weft::control {

/// The addresses of one service.
struct Replicas {
  static constexpr std::size_t most = 8;

  std::vector<std::string> urls;
  /// Counts the failures after which calls have moved on to the next.
  std::atomic<std::size_t> turn = 0;
};

/// A server, how to know it, and what to show it.
struct Origin {
  std::string url{};  ///< https://HOST:PORT, or http://HOST:PORT
  std::string token{};
  std::string ca_file{};     ///< empty: the system's authorities
  std::string public_key{};  ///< if set, the base64 SHA-256 of the only key to trust, in place of any CA
  std::string user{};        ///< with a password, in place of a token
  std::string password{};
  bool trust_any = false;  ///< whether to take any certificate
  /// If set, calls go to one of these, and `url` lists them all for messages.
  std::shared_ptr<Replicas> replicas{};
};

struct Url {
  std::string host;  ///< an IPv6 address has no brackets
  std::string origin;
  std::string port;
  std::string target;  ///< the path and the query

  bool secure() const noexcept { return origin.starts_with("https:"); }
};

enum class Schemes { https, also_http };

/// Takes "https://HOST:PORT" with or without its scheme or a path. Throws Errc::bad_configuration.
Url parse_url(const std::string& text, Schemes schemes = Schemes::https);

/// The same for one or more, between which stand commas or white space.
std::vector<Url> parse_urls(const std::string& list);

/// https://HOST:PORT, with brackets around an IPv6 address.
std::string url_of(const std::string& host, std::uint16_t port);

/// `config.service`, and how to know it. Throws.
Origin anonymous_origin(const base::Config& config);
/// The same with the configured token, or else that of `weft login`. Throws if there is none.
Origin service_origin(const base::Config& config);
/// Where `weft login` keeps its token for this service, which so goes to no other.
std::string login_file(const Origin& origin);

}  // namespace weft::control
