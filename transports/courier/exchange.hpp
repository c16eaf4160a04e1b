// A courier's set-up: meeting peers, agreeing on a way to each, and noticing their end.
#pragma once

#include <unordered_map>

#include "transports/courier/peer.hpp"

namespace weft::courier {

/// Where rings lie. Both calls throw weft::Error.
class RingSource {
 public:
  virtual RingMemory lease(std::uint64_t size_bytes) = 0;
  virtual RingMemory attach(const std::string& name) = 0;

 protected:
  ~RingSource() = default;
};

/// It never waits for a peer. One that is busy elsewhere is not dead, however long that lasts.
class Exchange {
 public:
  class Listener : public Carrier::Listener {
   public:
    /// Runs only inside `tick`, after the peer's last record, and before its outlet goes.
    virtual void on_lost(Peer& peer, bool said_goodbye) = 0;
    virtual bool drain(Peer& peer) = 0;

   protected:
    ~Listener() = default;
  };

  /// Throws weft::Error.
  Exchange(const base::Config& config, RingSource& rings, Listener& listener);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  const Name& name() const noexcept { return name_; }
  Peer& peer(const Name& name);
  std::deque<Peer>& peers() noexcept { return peers_; }

  /// So that its end is noticed.
  void watch(Peer& peer);
  /// Starts to find a way, unless there is one. The outlet appears here or in a tick.
  void open(Peer& peer);
  /// It will be lost in a later tick.
  void part(Peer& peer, Status status);

  const std::vector<Peer*>& ring_senders() const noexcept { return ring_senders_; }
  const std::vector<std::unique_ptr<Carrier>>& carriers() const noexcept { return carriers_; }
  /// Null if no such session is open.
  Peer* sender_of(std::uint64_t session) const noexcept;

  /// Does all that takes a system call. False if nothing happened.
  bool tick(Clock::time_point now);

  /// Before any peer is met: the courier will sleep, which costs a little also while it does not.
  void allow_sleep() noexcept { waitable_ = true; }
  /// If it says yes, `wait_fd` polls readable when there is work, and soon if `needs_ticks`.
  bool may_sleep(bool needs_ticks);
  int wait_fd() const noexcept { return epoll_.get(); }

 private:
  // exchange.cpp
  void add_to_epoll(int fd, std::uint32_t events, std::uint64_t key);
  void accept_all(int listener);
  bool greet(tether::Channel& stranger);
  void serve(Peer& peer);
  bool has_parted(Peer& peer, Clock::duration elapsed);
  void lose(Peer& peer);
  void give_up(Peer& peer, const std::string& reason);
  void unsettle(Peer& peer);

  // ways.cpp
  bool shares_memory_with(const Peer& peer) const noexcept;
  std::string provider_of(std::size_t candidate);
  Carrier& carrier_for(const std::string& provider);
  void propose(Peer& peer);
  void propose_ring(Peer& peer);
  void on_reply(Peer& peer, const tether::Message& reply);
  void connect(Peer& peer, Clock::time_point now);
  void reject(Peer& peer, std::string_view objection);
  void settle(Peer& peer, std::unique_ptr<Outlet> outlet);
  void consider(Peer& peer, tether::Parcel& proposal);
  void adopt_ring(Peer& peer, tether::Parcel& proposal);
  void close_inlet(Peer& peer);

  const base::Config config_;
  RingSource& rings_;
  Listener& listener_;
  base::Fd epoll_;
  base::Fd timer_;
  base::Fd ip_listener_;
  Name name_;
  base::Fd local_listener_;

  bool waitable_ = false;
  bool has_warned_ = false;
  Clock::time_point ticked_{};
  Clock::time_point sleepless_until_{};
  std::optional<std::vector<std::string>> providers_;
  std::map<std::string, Carrier*> carrier_of_provider_;
  std::vector<std::unique_ptr<Carrier>> carriers_;

  std::deque<Peer> peers_;
  std::unordered_map<std::uint64_t, Peer*> by_id_;
  std::unordered_map<std::uint64_t, Peer*> by_session_;
  std::vector<Peer*> ring_senders_;
  std::vector<Peer*> unsettled_;  // that connect, or part
  std::list<tether::Channel> strangers_;
};

}  // namespace weft::courier
