// A server's endpoints on every path, and the sessions on them.
#pragma once

#include <map>

#include "base/config.hpp"
#include "transports/link/responder.hpp"

namespace weft::server {

/// Belongs to the server's thread. Its calls throw weft::Error.
class Switchboard {
 public:
  using Responders = std::map<std::pair<std::string, std::string>, std::unique_ptr<link::Responder>>;

  /// Each session has half a megabyte of buffers, and a connection or two.
  static constexpr std::size_t max_sessions = 8192;
  static constexpr std::size_t max_sessions_of_a_client = 1024;
  static constexpr std::size_t max_responders = 32;

  explicit Switchboard(base::FabricConfig config) noexcept : config_(std::move(config)) {}

  /// Opened on first need, so a server whose clients all map loads no library for them.
  link::Responder& responder(std::string_view provider, const std::string& host);
  bool gives_keys() const noexcept { return config_.one_sided; }
  Responders& responders() noexcept { return responders_; }

  /// Closes the earlier session of the link with that identity first, even one of another tether. Returns the
  /// new one's secret.
  std::uint64_t open(std::uint64_t identity, link::Responder& responder, std::string_view peer_name,
                     const program::Holdings& holdings);
  /// Only if its secret is this one, unless that is 0.
  void close(std::uint64_t identity, std::uint64_t secret = 0) noexcept;

  /// Of the sessions that use these holdings.
  bool has_sessions(const program::Holdings& holdings) const noexcept { return counts_.contains(&holdings); }
  void close_all(const program::Holdings& holdings) noexcept;
  /// Once the client has no key and no session.
  void dismiss(const program::Holdings& holdings) noexcept;

 private:
  struct Session {
    link::Responder* responder;
    std::uint64_t secret;
    const program::Holdings* holdings;
  };
  using Sessions = std::unordered_map<std::uint64_t, Session>;

  Sessions::iterator close(Sessions::iterator session) noexcept;

  const base::FabricConfig config_;
  Responders responders_;
  Sessions sessions_;
  std::unordered_map<const program::Holdings*, std::size_t> counts_;
};

}  // namespace weft::server
