// weft up

#include <poll.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "tools/weft/child.hpp"
#include "tools/weft/commands.hpp"
#include "tools/weft/files.hpp"
#include "tools/weft/report.hpp"
#include "tools/weft/scratch.hpp"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t default_memory_bytes = 1_GiB;
constexpr int start_timeout_ms = 60'000;

/// A signal that came before the fabric was up.
struct Interrupted : std::exception {
  explicit Interrupted(int signal) : number(signal) {}
  int number;
};

/// A weftd that has said that it is ready.
class Daemon {
 public:
  Daemon(const char* role, std::vector<std::string> words, const Signals& signals, int lifeline)
      : role_(role), child_(std::move(words), signals, Child::Daemon{output_.writer.get(), lifeline}) {
    output_.writer.reset();
    constexpr std::string_view greeting = "ready ";
    do {
      ready_ = read_line(signals);
    } while (!ready_.starts_with(greeting));
    ready_.erase(0, greeting.size());
  }

  /// The service's URL, or the agent's pools.
  const std::string& ready() const noexcept { return ready_; }

  /// Whether it has ended, which is told once.
  bool ended() {
    if (!told_ && child_.status()) {
      tell(fmt::format("the {} ended with status {}", role_, *child_.status()));
      told_ = true;
    }
    return told_;
  }

 private:
  std::string read_line(const Signals& signals) const {
    std::string line;
    while (true) {
      std::array waits{pollfd{signals.fd(), POLLIN, 0}, pollfd{output_.reader.get(), POLLIN, 0}};
      if (::poll(waits.data(), waits.size(), start_timeout_ms) == 0) {
        base::fail(Errc::timed_out, "the {} did not start within a minute; WEFT_LOG=debug shows more", role_);
      }
      if (waits[0].revents != 0) {
        if (const int number = signals.next().ssi_signo; number != SIGCHLD) throw Interrupted(number);
      }
      if (waits[1].revents == 0) continue;
      char letter = 0;
      if (::read(output_.reader.get(), &letter, 1) != 1) {
        base::fail(Errc::service_unavailable, "the {} did not start; its own message is above", role_);
      }
      if (letter == '\n') return line;
      line += letter;
    }
  }

  const char* role_;
  Pipe output_ = Pipe::open();
  Child child_;
  std::string ready_;
  bool told_ = false;
};

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

int run_command(const std::vector<std::string>& words, const Signals& signals, Daemon& service,
                Daemon& agent) {
  Child command(words, signals);
  while (!command.status()) {
    service.ended();
    agent.ended();
    const signalfd_siginfo signal = signals.next();
    if (Signals::needs_passing_on(signal)) command.signal(signal.ssi_signo);
  }
  return *command.status();
}

int serve(const fs::path& directory, const Signals& signals, Daemon& service, Daemon& agent) {
  tell(fmt::format("serving {} until interrupted; to use it, paste this into another shell:", agent.ready()));
  write_stdout(fmt::format("export WEFT_SERVICE={}\nexport WEFT_CA={}\nexport WEFT_TOKEN=\"$(cat {})\"\n",
                           service.ready(), shell_word((directory / "ca.pem").string()),
                           shell_word((directory / "admin.token").string())));
  while (!service.ended() && !agent.ended()) {
    if (signals.next().ssi_signo != SIGCHLD) return 0;
  }
  return 1;
}

}  // namespace

int up(const Context& context, const UpOptions& options) try {
  if (options.directory && options.directory->empty()) {
    base::fail(Errc::invalid_argument, "--dir is empty; name a directory, or leave the option out");
  }
  const base::Config config = context.config();
  if (context.flags.config_file) export_variable("WEFT_CONFIG", fs::absolute(*context.flags.config_file));
  const std::string weftd = base::installed_program("weftd");
  const Signals signals;

  std::optional<Scratch> scratch;
  if (!options.directory) scratch.emplace();
  const fs::path directory = fs::absolute(scratch ? scratch->path() : *options.directory);
  const int lifeline = scratch ? scratch->lifeline() : -1;

  std::vector<std::string> words{weftd, "--dir", directory, "--listen", "127.0.0.1:0"};
  if (options.lease_term) words.push_back(fmt::format("--lease-term={}ns", options.lease_term->count()));
  Daemon service("service", words, signals, lifeline);

  export_variable("WEFT_SERVICE", service.ready());
  export_variable("WEFT_CA", directory / "ca.pem");
  export_variable("WEFT_TOKEN",
                  std::string(base::trimmed(base::read_text_file(directory / "admin.token", 4096))));

  words = {weftd, "--join", service.ready(), "--address", "127.0.0.1"};
  if (options.memory_bytes || config.pools.empty()) {
    words.push_back(fmt::format("--memory={}", options.memory_bytes.value_or(default_memory_bytes)));
  }
  const bool has_persistent =
      !options.memory_bytes && std::any_of(config.pools.begin(), config.pools.end(),
                                           [](const auto& pool) { return pool.persistent && !pool.block; });
  if (const std::uint64_t size =
          options.persistent_bytes.value_or(has_persistent ? 0 : default_memory_bytes)) {
    words.insert(words.end(),
                 {fmt::format("--persistent={}", size), "--persistent-dir", directory / "persistent"});
  }
  if (options.block_bytes != 0) {
    words.push_back(fmt::format("--block={}", options.block_bytes));
    if (options.directory) words.insert(words.end(), {"--block-dir", directory / "block"});
  }
  Daemon agent("agent", words, signals, lifeline);

  return options.command.empty() ? serve(directory, signals, service, agent)
                                 : run_command(options.command, signals, service, agent);
} catch (const Interrupted& signal) {
  return 128 + signal.number;
}

}  // namespace weft::cli
