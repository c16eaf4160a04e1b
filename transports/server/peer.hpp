// The server's end of one client's tether.
#pragma once

#include <future>

#include "transports/clock.hpp"
#include "transports/server/replicas.hpp"
#include "transports/server/switchboard.hpp"
#include "transports/tether/channel.hpp"

namespace weft::server {

/// Whoever revokes a grant waits until the last copy of this is gone.
using Waiter = std::shared_ptr<std::promise<void>>;

/// Belongs to the server's thread. When it goes, so do its sessions and its hold on memory.
class Peer {
 public:
  /// For a client to say that its one-sided transfers have ended, before they are ended for it.
  static constexpr std::chrono::seconds revocation_grace{1};
  /// For a new connection to show a good token.
  static constexpr std::chrono::seconds greeting_grace{10};
  static constexpr std::size_t max_holds = std::size_t{1} << 20;

  Peer(base::Fd socket, std::uint64_t server, Registry& registry, Switchboard& switchboard,
       Replicas& replicas);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  const tether::Channel& channel() const noexcept { return channel_; }

  /// Serves what has come, but takes no request while a reply is unsent.
  void serve();
  void revoke(std::uint32_t handle, const Waiter& waiter);
  void outdate(std::uint32_t handle) { channel_.send({.kind = tether::Kind::outdated, .handle = handle}); }

  /// When `expire` next has something to do.
  std::optional<Clock::time_point> deadline() const noexcept;
  void expire(Clock::time_point now);

  /// Whether it should be destroyed.
  bool finished() const noexcept { return turned_away_ || channel_.failure() != 0; }

 private:
  // Its members go in reverse: the key closes, then the memory is let go, then the waiter wakes.
  struct Hold {
    Waiter waiter;
    std::shared_ptr<Grant> grant;
    std::shared_ptr<mirror::Replica> replica{};  // either this, or the next
    std::shared_ptr<void> bypass{};
    link::Key key{};
    bool key_stops_transfers = false;
    bool mapped = false;
  };

  void handle(const tether::Message& request);
  void attach(const tether::Message& request, tether::Parcel& reply);
  void detach(std::uint32_t handle) noexcept;
  void become_feed(const tether::Message& request);
  void open_session(const tether::Message& request, tether::Message& reply);
  link::Key open_key(link::Responder& chosen, const Chunk& chunk, bool writable);
  link::Responder& responder(const tether::Message& request);

  tether::Channel channel_;
  const std::uint64_t server_;
  Registry& registry_;
  Switchboard& switchboard_;
  Replicas& replicas_;
  std::optional<Clock::time_point> greeting_deadline_;
  bool turned_away_ = false;
  std::unordered_map<std::uint32_t, Hold> holds_;
  program::Holdings holdings_;
  std::unordered_map<std::uint32_t, Clock::time_point> revoked_;  // keyed holds in their grace
};

}  // namespace weft::server
