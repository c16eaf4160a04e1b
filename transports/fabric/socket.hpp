// A way round a fault of libfabric 1.17's `tcp` and `net`. If a connection is closed while a read's reply has
// arrived in part, they end that read twice, and the process crashes. They do it right if the socket ends
// first. libfabric does not show its sockets, so this finds the one that leads to a peer.
#pragma once

#include <sys/types.h>

#include "transports/fabric/endpoint.hpp"

namespace weft::fabric {

/// It does nothing with any other provider or release.
class PeerSocket {
 public:
  PeerSocket(Endpoint& endpoint, fi_addr_t peer, std::string_view peer_name);

  /// No read may be posted until this has said yes. Until then it connects, and sends the peer messages of
  /// one or two bytes.
  bool is_ready() noexcept { return searches_left_ == 0 || search(); }
  /// After the provider has refused an operation, as it does while it replaces a connection.
  void review() noexcept;
  /// Fails the reads that are under way, after which the peer may be removed or the endpoint closed.
  void cut() noexcept;

 private:
  bool search() noexcept;
  bool is_open() const noexcept;

  Endpoint& endpoint_;
  const fi_addr_t peer_;
  const std::string peer_name_;
  unsigned searches_left_;
  int fd_ = -1;  // the provider's, which may close it in any call
  ino_t inode_ = 0;
};

}  // namespace weft::fabric
