// A running fabric on loopback: a weftd service and any number of agents, each a process.
#pragma once

#include <deque>

#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace weft::test {

/// A weftd that has printed its `ready` line.
class Daemon {
 public:
  explicit Daemon(Command command);
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  /// Stops it politely, and fails the test if it ends badly, unless the test has seen it end.
  ~Daemon();

  /// What followed `ready`: the service's URL, or the agent's pools.
  const std::string& ready() const noexcept { return ready_; }
  Process& process() noexcept { return *process_; }
  /// What `restart` runs.
  Command& command() noexcept { return command_; }

  void kill() { process_->kill(); }
  void freeze() { process_->freeze(); }
  void thaw() { process_->thaw(); }
  /// Kills it if it runs, and starts it again.
  void restart();

 private:
  Command command_;
  std::optional<Process> process_;
  std::string ready_;
};

struct FabricOptions {
  std::string lease_term{};           ///< such as "2s"; by default weftd's
  std::string config{};               ///< the text of the service's weft.toml
  Environment environment{};          ///< for the service, every agent and clients
  std::vector<std::string> prefix{};  ///< starts each daemon, as on another host
};

struct AgentOptions {
  std::string memory = "256M";  ///< empty: the pools in `config`
  std::string pool{};           ///< by default pool0, pool1 and so on
  std::string config{};         ///< the text of its weft.toml
  Environment environment{};
  std::function<void()> before_exec{};
};

class Fabric {
 public:
  /// Starts the service, with no agent.
  explicit Fabric(FabricOptions options = {});

  Daemon& add_agent(const AgentOptions& options = {});
  Daemon& agent(std::size_t index = 0) { return agents_.at(index); }
  /// It restarts at the same URL, with the same store.
  Daemon& service() noexcept { return service_; }

  const std::string& url() const noexcept { return service_.ready(); }
  std::string ca_file() const { return state_dir() + "/ca.pem"; }
  /// An administrator's.
  std::string token() const;
  /// The service's --dir.
  std::string state_dir() const { return directory_ / "state"; }

  /// For a client: WEFT_SERVICE, WEFT_CA, WEFT_TOKEN and FabricOptions::environment.
  Environment environment() const;

 private:
  std::vector<std::string> weftd(const char* option, const std::string& value) const;
  Command service_command() const;

  FabricOptions options_;
  TemporaryDirectory directory_;
  Daemon service_;
  std::deque<Daemon> agents_;
};

}  // namespace weft::test
