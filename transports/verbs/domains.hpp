// A runtime's protection domains, one for each adapter. Its queues share them, and so share their pins.
#pragma once

#include <map>
#include <memory>
#include <mutex>

struct ibv_device;
struct ibv_pd;

namespace weft::verbs {

/// Thread-safe. Nothing in them is open to a peer.
class Domains {
 public:
  /// The first call for an adapter also proves that a session's buffers can be registered. Throws
  /// Errc::no_path.
  ibv_pd* of(ibv_device* adapter);

 private:
  struct Opened;

  std::mutex mutex_;
  std::map<ibv_device*, std::shared_ptr<Opened>> domains_;
};

}  // namespace weft::verbs
