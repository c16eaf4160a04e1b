// A memory server's thread. It polls while there is work and sleeps when there is none.
#pragma once

#include <poll.h>

#include <unordered_set>

#include "transports/errands.hpp"
#include "transports/patience.hpp"
#include "transports/server/peer.hpp"
#include "transports/tether/socket.hpp"

namespace weft::server {

class Loop {
 public:
  /// Listens on an abstract Unix socket, which leaves no file behind, and on a free TCP port of each
  /// address. Throws.
  Loop(const base::FabricConfig& config, std::uint64_t server, Registry& registry);

  const base::Rail& local_rail() const noexcept { return local_rail_; }
  const std::vector<base::Rail>& ip_rails() const noexcept { return ip_rails_; }

  /// From any other thread. Returns when no peer can reach the memory through these grants, but by a mapping.
  void revoke(Registry::Grants grants);

  /// From any other thread: runs `errand` on this one, and gives what it returns or throws.
  template <class Errand>
  auto ask(Errand errand) {
    return errands_.ask(std::move(errand));
  }

  // For errands.

  Replicas& replicas() noexcept { return replicas_; }
  /// Tells the chunk's holders to look it up again.
  void outdate(base::ChunkId chunk);
  /// What its clients use, or empty.
  std::string provider_in_use();

 private:
  enum class Wake { nothing, tick, fabric };

  struct Revocation {
    Waiter waiter;
    Registry::Grants grants;
  };
  struct Connection {
    std::unique_ptr<Peer> peer;
    std::uint32_t events = 0;
  };

  tether::Address listen_at(const base::Rail& rail);
  void run() noexcept;
  bool serve_fabric(Clock::time_point now) noexcept;
  Wake await_work(Patience& patience) noexcept;
  void serve_overdue_tethers(Clock::time_point now) noexcept;
  void serve_tethers() noexcept;
  void accept_from(int listener);
  void set_accepting(bool accepting) noexcept;
  void apply(const Revocation& revocation);
  void expire_peers();
  void review(int socket);
  void watch(int operation, int fd, std::uint32_t events);

  const std::uint64_t server_;
  Registry& registry_;
  base::Fd epoll_;
  std::vector<base::Fd> listeners_;
  base::Rail local_rail_;
  std::vector<base::Rail> ip_rails_;

  Replicas replicas_;
  Switchboard switchboard_;
  std::unordered_map<int, Connection> connections_;
  std::unordered_set<int> with_deadlines_;
  bool accepting_ = true;
  Clock::time_point tethers_served_{};
  std::vector<pollfd> sleep_set_;

  Errands errands_{thread_};
  Background thread_;
};

}  // namespace weft::server
