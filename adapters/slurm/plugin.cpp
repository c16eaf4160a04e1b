// The SPANK plugin: --weft-memory and its kin, for srun and sbatch.
//
// `weft job` always runs as the job's user, with that user's settings and credentials: beside srun, or beside
// the batch script. Nothing here runs as root but the registration of the options.

#include <dlfcn.h>
#include <slurm/slurm.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <optional>
#include <string_view>

#include "adapters/slurm/held_job.hpp"
#include "base/environment.hpp"

#pragma GCC visibility push(default)
extern "C" {
// It declares the hooks before it thinks of C++.
#include <slurm/spank.h>

extern const char plugin_name[];
extern const char plugin_type[];
extern const unsigned int plugin_version;
extern const unsigned int spank_plugin_version;
const char plugin_name[] = "weft";
const char plugin_type[] = "spank";
const unsigned int plugin_version = SLURM_VERSION_NUMBER;
const unsigned int spank_plugin_version = 1;
}
#pragma GCC visibility pop

namespace weft::slurm {
namespace {

struct Option {
  const char* name;  ///< `weft job` has it without the prefix
  const char* argument;
  const char* help;
};

constexpr std::string_view prefix = "weft-";
constexpr std::array options{
    Option{"weft-memory", "SIZE", "Give the job the weft region `memory`."},
    Option{"weft-scratch", "SIZE", "Give the job the weft block region `scratch`."},
    Option{"weft-stage-in", "FILES",
           "Copy each FILE[@OFFSET[+SIZE]], with commas between, into the scratch first."},
    Option{"weft-stage-out", "FILES", "Copy the scratch into each FILE[@OFFSET[+SIZE]] afterwards."},
    Option{"weft-wait", "TIME", "Wait so long for capacity."}};

std::array<std::optional<std::string>, options.size()> given;
std::optional<HeldJob> held;

int take_option(int index, const char* argument, int /*remote*/) {
  given.at(index) = argument != nullptr ? argument : "";
  return 0;
}

/// The one that plugstack.conf names as weft=PATH, or else the one that is installed with this library.
std::string weft_program(int count, char** arguments) {
  for (const std::string_view argument : std::vector<std::string_view>(arguments, arguments + count)) {
    if (argument.starts_with("weft=")) return std::string(argument.substr(argument.find('=') + 1));
  }
  Dl_info self{};
  ::dladdr(plugin_name, &self);
  const std::filesystem::path folder = std::filesystem::canonical(self.dli_fname).parent_path();
  const std::filesystem::path built = folder.parent_path() / "bin/weft";
  return std::filesystem::exists(built) ? built : (folder / WEFT_PLUGINS_TO_BIN / "weft").lexically_normal();
}

const char* find_variable(char* const* environment, const std::string& name) {
  for (; *environment != nullptr; ++environment) {
    if (std::string_view(*environment).starts_with(name + '=')) return *environment + name.size() + 1;
  }
  return nullptr;
}

/// From Slurm's short form, such as node[1-4].
std::string hosts_in(const char* list) {
  std::string names;
  auto* const hosts = slurm_hostlist_create(list);
  if (hosts == nullptr) return names;
  while (char* const name = slurm_hostlist_shift(hosts)) {
    names.append(name).append(",");
    std::free(name);
  }
  slurm_hostlist_destroy(hosts);
  return names;
}

/// False if the job asks for nothing, or is a step of one that has its regions already.
bool hold_job(const std::string& weft, char* const* environment) {
  std::vector<std::string> command{weft, "job", "--hold"};
  for (std::size_t index = 0; index < options.size(); ++index) {
    if (!given.at(index)) continue;
    const std::string flag = std::string("--").append(options.at(index).name + prefix.size());
    std::string_view rest = *given.at(index);
    do {
      const std::string_view one = flag.starts_with("--stage") ? rest.substr(0, rest.find(',')) : rest;
      command.push_back(flag + '=' + std::string(one));
      rest.remove_prefix(std::min(one.size() + 1, rest.size()));
    } while (!rest.empty());
  }
  if (command.size() == 3 || find_variable(environment, "WEFT_JOB") != nullptr) return false;
  if (const char* nodes = find_variable(environment, "SLURM_JOB_NODELIST"))
    command.push_back("--hosts=" + hosts_in(nodes));
  held.emplace(std::move(command), environment);
  return true;
}

volatile std::sig_atomic_t script = 0;

/// What Slurm sends to every process of the job reaches the script by itself. It sends the others to this one
/// alone.
void pass_on(int signal) {
  if (signal != SIGTERM) ::kill(script, signal);
}

/// A plugin cannot wrap the batch script's command, and Slurm kills what is left of a job once its task has
/// ended. So the task stays behind to see to stage-out, and its child returns to Slurm to become the script.
void fork_script() {
  const pid_t child = ::fork();
  if (child < 0) throw std::runtime_error("cannot start the batch script");
  if (child == 0) return held->disown();
  script = child;
  sigset_t none;
  ::sigemptyset(&none);
  for (const int signal : job_signals) std::signal(signal, pass_on);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  for (const int signal : job_signals) std::signal(signal, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  if (status != 0) held->note_failure();
  const bool staged = held->end();
  if (WIFSIGNALED(status)) {
    std::signal(WTERMSIG(status), SIG_DFL);
    ::raise(WTERMSIG(status));
  }
  ::_exit(status == 0 && !staged ? 1 : WEXITSTATUS(status));
}

}  // namespace
}  // namespace weft::slurm

using namespace weft::slurm;

#pragma GCC visibility push(default)
extern "C" {

int slurm_spank_init(spank_t spank, int /*count*/, char** /*arguments*/) {
  for (std::size_t index = 0; index < options.size(); ++index) {
    const Option& option = options.at(index);
    spank_option entry{const_cast<char*>(option.name), const_cast<char*>(option.argument),
                       const_cast<char*>(option.help), 1,
                       static_cast<int>(index),        take_option};
    if (spank_option_register(spank, &entry) != ESPANK_SUCCESS) return -1;
  }
  return 0;
}

/// In srun, once the nodes are allocated. The tasks get its environment.
int slurm_spank_local_user_init(spank_t /*spank*/, int count, char** arguments) try {
  if (!hold_job(weft_program(count, arguments), environ)) return 0;
  for (const auto& [name, value] : held->variables()) weft::base::set_variable(name.c_str(), value.c_str());
  return 0;
} catch (const std::exception& error) {
  slurm_error("weft: %s", error.what());
  return -1;
}

/// In a task, as its user. To return a failure here would drain the node for a user's mistake.
int slurm_spank_task_init(spank_t spank, int count, char** arguments) try {
  std::uint32_t step = 0;
  char** environment = nullptr;
  if (spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS || step != SLURM_BATCH_SCRIPT ||
      spank_get_item(spank, S_JOB_ENV, &environment) != ESPANK_SUCCESS ||
      !hold_job(weft_program(count, arguments), environment)) {
    return 0;
  }
  for (const auto& [name, value] : held->variables()) spank_setenv(spank, name.c_str(), value.c_str(), 1);
  fork_script();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft: %s\n", error.what());
  ::_exit(1);
}

int slurm_spank_exit(spank_t /*spank*/, int /*count*/, char** /*arguments*/) {
  return !held || held->end() ? 0 : -1;
}
}
#pragma GCC visibility pop
