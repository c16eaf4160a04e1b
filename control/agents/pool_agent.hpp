// The agent that offers a memory server's pools, or a block server's, to a service.
#pragma once

#include <set>

#include "base/memory_source.hpp"
#include "control/agents/enrolment.hpp"
#include "control/agents/hardware.hpp"
#include "control/agents/pool_tree.hpp"
#include "control/agents/power_switch.hpp"

namespace weft::control {

/// It does as the service says and keeps no accounts. It runs on the loop's thread; the loop must outlive the
/// source, and both must outlive the agent.
class PoolAgent {
 public:
  /// What it shows beside its pools: the host's hardware for memory, and where the target listens for blocks.
  struct Surroundings {
    Hardware hardware;
    std::vector<base::Rail> rails;
  };

  /// Serves `config.pools`, which are of one kind, to `config.service`, listening on `config.fabric.address`.
  /// Throws.
  PoolAgent(Loop& loop, base::MemorySource& source, const base::Config& config, Enrolment::Events events,
            const Surroundings& surroundings = {});

  /// Takes its pools off the service. Call it once the loop has stopped.
  void withdraw() const { enrolment_.withdraw(); }

 private:
  struct Chunk {
    std::string pool;
    std::uint64_t size_bytes = 0;
    std::optional<base::ChunkId> memory{};  ///< none while it is being made
    std::set<std::string> connections{};
    std::optional<base::Label> label{};  ///< if it outlasts the agent
    bool follows = false;                ///< it takes no connections
    bool changing = false;               ///< its role, on another thread
  };

  struct Connection {
    std::string chunk;
    base::Descriptor descriptor;
  };

  std::unique_ptr<const PoolTree> open_pools(const std::vector<base::PoolConfig>& pools,
                                             const Surroundings& surroundings);
  void handle(const Request& request, const Reply& reply);
  void serve_chunks(const base::PoolConfig& pool, const Request& request, const Reply& reply);
  void serve_chunk(const std::string& id, const Request& request, const Reply& reply);
  void serve_connections(const Request& request, const Reply& reply);
  void serve_connection(const std::string& id, const Request& request, const Reply& reply);
  void create(const base::PoolConfig& pool, const Fields& body, const Reply& reply);
  void destroy(const std::string& id, const Reply& reply);
  void forget(const std::string& id);
  void connect(const Fields& body, const Reply& reply);
  void check_generation(const Fields& body) const;
  Json fence();
  Json show_chunk(const std::string& id) const;
  Json show_connection(const std::string& id) const;
  void watch_health();
  void reset(const std::string& pool, const Request& request, const Reply& reply);

  // roles.cpp
  Json poll();
  void change_role(const std::string& id, const std::string& action, const Request& request,
                   const Reply& reply);
  void follow(const std::string& id, const Reply& reply);
  void lead(const std::string& id, const Fields& body, const Reply& reply);

  Loop& loop_;
  base::MemorySource& source_;
  std::map<std::string, Chunk> chunks_;  ///< until the source has them back
  std::set<std::string> ended_;          ///< those of them that the service has deleted
  std::map<std::string, Connection> connections_;
  std::uint64_t generation_ = 0;
  std::map<std::string, bool> degraded_;  ///< by pool, as the service has been told
  bool reporting_ = false;
  std::map<std::string, PowerSwitch> switches_;  ///< by pool
  const std::unique_ptr<const PoolTree> tree_;
  Enrolment enrolment_;
};

}  // namespace weft::control
