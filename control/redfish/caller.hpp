// HTTPS requests, any number at once, over connections that stay warm.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <weft/error.hpp>

#include "base/config.hpp"

namespace weft::control {

/// A server, how to know it, and what to show it.
struct Origin {
  std::string url{};  ///< https://HOST:PORT, or http://HOST:PORT
  std::string token{};
  std::string ca_file{};     ///< empty: the system's authorities
  std::string public_key{};  ///< if set, the base64 SHA-256 of the only key to trust, in place of any CA
  std::string user{};        ///< with a password, in place of a token
  std::string password{};
  bool trust_any = false;  ///< whether to take any certificate
};

struct Call {
  std::string method = "GET";
  std::string path{};
  std::string body{};  ///< JSON
  std::chrono::nanoseconds timeout{};
  std::size_t max_answer_bytes = 4U << 20;
  std::vector<std::string> headers{};  ///< further ones, each "Name: value"
  /// libcurl repeats a request when a warm connection breaks under it. This one gets a connection of its own.
  bool once = false;
  /// If set, it takes a successful answer's body as that comes, on the caller's thread, and `timeout` is only
  /// for connecting. It must not throw.
  std::function<void(std::string_view)> on_data{};
};

struct Answer {
  enum class Failure { none, unreachable, silent, untrusted };

  Failure failure = Failure::none;
  int status = 0;
  std::string body{};  ///< or, after a failure, its reason
  std::string location{};
  std::string token{};  ///< X-Auth-Token

  bool ok() const noexcept { return status >= 200 && status < 300; }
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

/// https://HOST:PORT, with brackets around an IPv6 address.
std::string url_of(const std::string& host, std::uint16_t port);

/// `config.service`, and how to know it. Throws.
Origin anonymous_origin(const base::Config& config);
/// The same with the configured token, or else that of `weft login`. Throws if there is none.
Origin service_origin(const base::Config& config);
/// Where `weft login` keeps its token for this service, which so goes to no other.
std::string login_file(const Origin& origin);

/// Thread-safe. It has one thread, which takes no signal.
class Caller {
 public:
  Caller();
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller();

  /// `done` runs once, on the caller's thread or, after `stop`, on this one. It must not block or throw.
  void send(const Origin& origin, const Call& call, std::function<void(Answer)> done);
  Answer wait(const Origin& origin, const Call& call);

  /// Fails what is under way and whatever is sent later.
  void stop() noexcept;

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace weft::control
