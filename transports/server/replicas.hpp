// The chunks of a server that take part in a mirror or a move.
#pragma once

#include "transports/mirror/replica.hpp"
#include "transports/server/registry.hpp"

namespace weft::server {

/// Belongs to the server's thread. Its set-up calls throw weft::Error.
class Replicas {
 public:
  Replicas();

  bool empty() const noexcept { return replicas_.empty(); }
  /// Made on first need. Holders may keep it after `remove`.
  const std::shared_ptr<mirror::Replica>& of(const Chunk& chunk);
  void remove(const Chunk& chunk) noexcept;

  /// Returns what one primary must show to feed the chunk.
  base::Token await_feed(const Chunk& chunk);
  /// That is void from now on.
  void refuse_feed(const Chunk& chunk) noexcept;
  void take_feed(const base::Token& token, std::uint64_t size_bytes, base::Fd socket);
  std::vector<base::FeedReport> reports() const;

  /// False unless anything was sent or confirmed.
  bool advance() noexcept;
  /// Readable when `advance` has work.
  int wait_fd() const noexcept { return epoll_.get(); }
  bool needs_ticks() const noexcept { return !active_.empty(); }
  /// Whether it has only just had work.
  bool is_in_exchange(Clock::time_point now) const noexcept {
    return now - worked_ < std::chrono::microseconds(300);
  }

 private:
  struct Entry {
    std::shared_ptr<mirror::Replica> replica;
    std::optional<base::Token> invitation{};
  };

  bool advance(mirror::Replica& replica, bool readable) noexcept;

  base::Fd epoll_;
  std::unordered_map<const Chunk*, Entry> replicas_;
  std::unordered_map<base::Token, const Chunk*, base::TokenHash> invitations_;
  std::vector<mirror::Replica*> active_;
  Clock::time_point worked_{};
};

}  // namespace weft::server
