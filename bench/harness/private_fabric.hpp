// A weftd service and one agent, with memory and a block pool, on loopback, for this process alone.
#pragma once

#include <list>
#include <optional>
#include <weft/runtime.hpp>

#include "base/config.hpp"
#include "bench/harness/server.hpp"

namespace weft::bench {

class PrivateFabric {
 public:
  /// An empty `provider` leaves the choice to weft. Sets WEFT_CA and WEFT_TOKEN in this process. The block
  /// pool is by default as large as the memory.
  PrivateFabric(std::uint64_t memory_bytes, const std::string& provider, int core,
                std::optional<std::uint64_t> block_bytes = {});

  /// Before another fabric is made.
  void add_agent(const std::string& pool, std::uint64_t memory_bytes, int core);
  Runtime open(std::optional<Path> transport) const;

  base::Config client_config() const {
    return {.service = service_->ready(), .ca_file = ca_file_, .token = token_};
  }
  const Server& service() const { return *service_; }
  const Server& agent() const { return *agent_; }

  /// What leads another process to the service, as NAME=VALUE.
  std::vector<std::string> environment() const;

  void await_sleep() const;
  /// Of both processes.
  std::chrono::nanoseconds cpu_time() const { return service_->cpu_time() + agent_->cpu_time(); }

 private:
  struct Directory {
    Directory();
    Directory(const Directory&) = delete;
    Directory& operator=(const Directory&) = delete;
    ~Directory();

    std::string path;
  };

  Directory directory_;
  std::string config_file_;
  std::string ca_file_;
  std::string token_;
  std::optional<Server> service_;
  std::optional<Server> agent_;
  std::list<Server> further_agents_;
};

}  // namespace weft::bench
