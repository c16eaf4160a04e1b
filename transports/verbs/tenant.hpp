// What a server keeps on one adapter for one client.
#pragma once

#include <deque>
#include <list>
#include <unordered_map>
#include <vector>

#include "transports/clock.hpp"
#include "transports/program/serve.hpp"
#include "transports/verbs/buffers.hpp"
#include "transports/verbs/listener.hpp"

namespace weft::verbs {

/// Its protection domain is its own, so that its keys are useless on any other client's connection. Its
/// sessions share one receive queue, so that one client's flood takes no buffer from another. Set-up calls
/// throw weft::Error.
class Tenant {
 public:
  /// It registers one session's buffers at once, before its leases can use up the locked-memory limit.
  Tenant(const CompletionChannel& channel, const program::Holdings& holdings);
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;

  ibv_pd* domain() const noexcept { return domain_.get(); }

  void open_session(std::uint64_t secret);
  /// Takes over the id of a connection request. False if the session has had one.
  bool accept(Caller& caller);
  void close_session(std::uint64_t secret) noexcept;

  bool collect() noexcept;
  void answer(program::Workbench& workbench) noexcept;

  bool needs_ticks() const noexcept { return !closed_.empty() || !held_.empty(); }
  /// Asks for the channel to be woken by the next completion. False if there is work already.
  bool arm() noexcept;
  void on_woken() noexcept { armed_ = false; }

 private:
  struct Session {
    std::unique_ptr<Buffers> replies;
    Id id{};
    QueuePair owner{};
    Pair pair{};
    std::uint64_t posted = 0;
    std::uint64_t completed = 0;
    Clock::time_point closed_at{};
  };

  struct Arrival {
    std::uint32_t pair;
    std::uint32_t size_bytes;
    std::uint64_t buffer;
  };

  struct HeldReply {
    Session* session;
    std::span<std::byte> bytes;
    program::Clearance clearance;
  };

  void add_receive_buffers();
  std::span<std::byte> receive_buffer(std::uint64_t number) const noexcept;
  void post_receive(std::uint64_t number) noexcept;
  bool serve(const Arrival& arrival, program::Workbench& workbench) noexcept;
  static bool try_send(const HeldReply& held) noexcept;

  const program::Holdings& holdings_;
  const Domain domain_;
  std::vector<Buffers> receive_buffers_;
  std::vector<std::unique_ptr<Buffers>> spare_replies_;
  const CompletionQueue completions_;
  ReceiveQueue receive_queue_;
  std::unordered_map<std::uint64_t, Session> sessions_;
  std::unordered_map<std::uint32_t, Session*> by_pair_;
  std::list<Session> closed_;
  std::vector<Arrival> arrivals_;
  std::vector<HeldReply> held_;
  bool armed_ = false;
};

}  // namespace weft::verbs
