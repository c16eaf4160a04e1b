// A server's fabric endpoints, and the sessions on them.
#pragma once

#include <map>

#include "base/config.hpp"
#include "transports/fabric/responder.hpp"

namespace weft::server {

/// Belongs to the server's thread. Its calls throw weft::Error.
class Switchboard {
 public:
  using Responders = std::map<std::pair<std::string, std::string>, fabric::Responder>;

  /// Each session has half a megabyte of buffers, and a connection or two.
  static constexpr std::size_t max_sessions = 8192;
  static constexpr std::size_t max_sessions_of_a_client = 1024;
  static constexpr std::size_t max_responders = 16;

  explicit Switchboard(base::FabricConfig config) noexcept : config_(std::move(config)) {}

  /// Opened on first need, so a server whose clients all map never loads libfabric.
  fabric::Responder& responder(std::string_view provider, const std::string& host);
  Responders& responders() noexcept { return responders_; }

  /// Closes the link's earlier session first, even one of another tether. Returns the new one's secret.
  std::uint64_t open(std::uint64_t link, fabric::Responder& responder, std::string_view peer_name,
                     const program::Holdings& holdings);
  void close(std::uint64_t link) noexcept;

  /// Of the sessions that use these holdings.
  bool has_sessions(const program::Holdings& holdings) const noexcept { return counts_.contains(&holdings); }
  void close_all(const program::Holdings& holdings) noexcept;

 private:
  struct Session {
    fabric::Responder* responder;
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
