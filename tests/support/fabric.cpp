#include "tests/support/fabric.hpp"

#include <gtest/gtest.h>

#include <stdexcept>

namespace weft::test {
namespace {

void add_option(Command& command, const std::string& name, const std::string& value) {
  if (!value.empty()) command.argv.insert(command.argv.end(), {name, value});
}

}  // namespace

Daemon::Daemon(Command command) : command_(std::move(command)) { restart(); }

Daemon::~Daemon() {
  try {
    if (!process_ || process_->reaped()) return;
    EXPECT_EQ(process_->stop(), 0) << process_->errors();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

void Daemon::restart() {
  constexpr std::string_view prefix = "ready ";
  process_.emplace(command_);
  const std::string line = process_->read_line();
  if (!line.starts_with(prefix)) throw std::runtime_error("weftd's first line is not `ready`: " + line);
  ready_ = line.substr(prefix.size());
}

Fabric::Fabric(FabricOptions options) : options_(std::move(options)), service_(service_command()) {
  add_option(service_.command(), "--listen", url().substr(url().find("//") + 2));
}

std::vector<std::string> Fabric::weftd(const char* option, const std::string& value) const {
  std::vector<std::string> argv = options_.prefix;
  argv.insert(argv.end(), {program("weftd"), option, value});
  return argv;
}

Command Fabric::service_command() const {
  Command command{.argv = weftd("--dir", state_dir()), .environment = options_.environment};
  add_option(command, "--lease-term", options_.lease_term);
  add_option(command, "--config", directory_.write("service.toml", options_.config));
  return command;
}

Daemon& Fabric::add_agent(const AgentOptions& options) {
  const std::string name = "pool" + std::to_string(agents_.size());
  Command command{.argv = weftd("--join", url()),
                  .environment = environment() + options.environment,
                  .before_exec = options.before_exec};
  add_option(command, "--memory", options.memory);
  add_option(command, "--pool", options.pool.empty() && !options.memory.empty() ? name : options.pool);
  add_option(command, "--config", directory_.write(name + ".toml", options.config));
  return agents_.emplace_back(std::move(command));
}

std::string Fabric::token() const {
  const std::string text = read_file(state_dir() + "/admin.token");
  return text.substr(0, text.find_first_of("\r\n"));
}

Environment Fabric::environment() const {
  return options_.environment +
         Environment{{"WEFT_SERVICE", url()}, {"WEFT_CA", ca_file()}, {"WEFT_TOKEN", token()}};
}

}  // namespace weft::test
