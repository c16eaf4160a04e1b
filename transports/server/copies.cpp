// A memory server's side of mirrors and moves. The callers' threads do the waiting, and its own thread the
// rest.
#include <thread>

#include "transports/fabric/survey.hpp"
#include "transports/server/loop.hpp"
#include "transports/server/memory_server.hpp"

namespace weft::server {
namespace {

using namespace std::chrono_literals;
using mirror::Replica;

constexpr auto draining_patience = 1s;

// The server's own thread would stall its clients for the time that this takes.
void load_libfabric(const base::FabricConfig& config) {
  static std::once_flag loaded;
  std::call_once(loaded, [&] {
    try {
      fabric::survey(config);
    } catch (const Error&) {
      // A holder that needs it is told why.
      return;
    }
  });
}

}  // namespace

template <class Errand>
auto MemoryServer::with_replica(base::ChunkId id, Errand errand) {
  listen();
  has_had_replicas_ = true;
  Loop& thread = *loop();
  return thread.ask([&] {
    const std::shared_ptr<Chunk> chunk = registry_.find(id);
    if (!chunk) base::fail(Errc::not_found, "the memory has been released");
    return errand(*chunk, *thread.replicas().of(*chunk), thread);
  });
}

base::Descriptor MemoryServer::follow(base::ChunkId id) {
  load_libfabric(config_);
  const bool had_keys = with_replica(id, [&](Chunk& chunk, Replica& replica, Loop& thread) {
    replica.step_down();
    thread.outdate(id);
    return chunk.ordering() == base::Ordering::mirrored;
  });
  const Clock::time_point stopped = Clock::now();
  while (!with_replica(id, [](Chunk&, Replica& replica, Loop&) { return replica.is_drained(); })) {
    if (Clock::now() - stopped > draining_patience)
      base::fail(Errc::peer_lost, "the copy that should take over is silent");
    std::this_thread::sleep_for(100us);
  }
  if (had_keys) std::this_thread::sleep_until(stopped + program::vouching_time);

  return with_replica(id, [&](Chunk& chunk, Replica& replica, Loop& thread) {
    replica.disconnect();
    // No descriptor has this epoch.
    chunk.enter(0, base::Ordering::moving);
    const std::uint64_t size_bytes = chunk.memory(false).bounds.size;
    return base::Descriptor{.size_bytes = size_bytes,
                            .token = thread.replicas().await_feed(chunk),
                            .extents = {{0, size_bytes, {{id_, host_, thread.ip_rails()}}}}};
  });
}

void MemoryServer::lead(base::ChunkId id, const base::Leadership& terms) {
  if (terms.ordering != base::Ordering::none) load_libfabric(config_);
  const Clock::time_point promised = with_replica(id, [](Chunk& chunk, Replica& replica, Loop& thread) {
    thread.replicas().refuse_feed(chunk);
    return chunk.epoch() == 0 ? replica.disconnect() : Clock::time_point();
  });
  if (!terms.handed_over) std::this_thread::sleep_until(promised);

  with_replica(id, [&](Chunk& chunk, Replica& replica, Loop& thread) {
    replica.lead(terms.followers, chunk.bypass(), [&thread] { return thread.provider_in_use(); });
    if (chunk.epoch() == terms.epoch) return;
    chunk.enter(terms.epoch, terms.ordering);
    thread.outdate(id);
  });
}

std::vector<base::FeedReport> MemoryServer::feeds() {
  if (!has_had_replicas_) return {};
  return loop()->ask([this] { return loop()->replicas().reports(); });
}

}  // namespace weft::server
