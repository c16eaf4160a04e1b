#include "bench/harness/private_fabric.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/environment.hpp"
#include "base/error.hpp"

namespace weft::bench {

PrivateFabric::Directory::Directory() : path(std::filesystem::temp_directory_path() / "weft-bench-XXXXXX") {
  if (mkdtemp(path.data()) == nullptr) base::fail_system("make the directory " + path);
}

PrivateFabric::Directory::~Directory() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

PrivateFabric::PrivateFabric(std::uint64_t memory_bytes, const std::string& provider, int core,
                             std::optional<std::uint64_t> block_bytes)
    : config_file_(directory_.path + "/weft.toml") {
  // Even when empty, the file keeps the user's own out of the measurement.
  std::ofstream(config_file_) << (provider.empty() ? "" : "[fabric]\nprovider = \"" + provider + "\"\n");
  base::set_variable("FI_TCP_IFACE", "lo");

  const std::string weftd = sibling_program("weftd");
  const std::string state = directory_.path + "/state";
  service_.emplace(std::vector<std::string>{weftd, "--dir", state, "--config", config_file_}, core);

  std::ifstream(state + "/admin.token") >> token_;
  ca_file_ = state + "/ca.pem";
  base::set_variable("WEFT_TOKEN", token_.c_str());
  base::set_variable("WEFT_CA", ca_file_.c_str());
  std::vector<std::string> agent{
      weftd, "--join", service_->ready(), "--memory", std::to_string(memory_bytes), "--config", config_file_};
  if (block_bytes != 0U)
    agent.insert(agent.end(), {"--block", std::to_string(block_bytes.value_or(memory_bytes))});
  agent_.emplace(agent, core);
}

void PrivateFabric::add_agent(const std::string& pool, std::uint64_t memory_bytes, int core) {
  further_agents_.emplace_back(
      std::vector<std::string>{sibling_program("weftd"), "--join", service_->ready(), "--memory",
                               std::to_string(memory_bytes), "--pool", pool, "--config", config_file_},
      core);
}

Runtime PrivateFabric::open(std::optional<Path> transport) const {
  return Runtime::open({.config_file = config_file_,
                        .service = service_->ready(),
                        .ca_file = ca_file_,
                        .token = token_,
                        .transport = transport});
}

std::vector<std::string> PrivateFabric::environment() const {
  return {"WEFT_SERVICE=" + service_->ready(), "WEFT_CA=" + ca_file_, "WEFT_TOKEN=" + token_};
}

void PrivateFabric::await_sleep() const {
  agent_->await_sleep();
  for (const Server& agent : further_agents_) agent.await_sleep();
  service_->await_sleep();
}

}  // namespace weft::bench
