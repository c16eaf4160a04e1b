// The command line of `weft`.

#include <algorithm>

#include "base/error.hpp"
#include "base/places.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "tools/weft/administration.hpp"
#include "tools/weft/command_line.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

bool runs_command(std::string_view name) { return name == "up" || name == "run" || name == "job"; }

enum class Kind { memory, persistent, block };

Kind parse_kind(const std::string& text) {
  const std::string word = base::folded(text);
  if (word == "memory" || word == "volatile") return Kind::memory;
  if (word == "persistent") return Kind::persistent;
  if (word == "block") return Kind::block;
  base::fail(Errc::invalid_argument, "{} is not a kind; write memory, persistent or block",
             base::cited(text));
}

class CommandLine : Menu {
 public:
  CommandLine() {
    app.set_version_flag("--version", "weft " WEFT_VERSION);
    app.footer("Example:\n  weft up -- sh -c 'weft acquire --size 64M --name scratch && weft leases'");
    app.require_subcommand(0, 1)->fallthrough();
    add(app, "--config", "FILE", context.flags.config_file, as_typed, "The weft.toml to read (WEFT_CONFIG)");
    add(app, "--service", "URL", context.flags.service, as_typed, "The service to use (WEFT_SERVICE)");
    add(app, "--ca", "FILE", context.flags.ca_file, as_typed, "The service's certificate (WEFT_CA)");
    add_up();
    add_run();
    add_job();
    add_leases();
    add_transfers();
    add_explain();
    add_service_commands(*this);
  }

  int run(std::vector<std::string> words) {
    try {
      take_command_to_run(words);
      std::reverse(words.begin(), words.end());
      app.parse(words);
    } catch (const CLI::Success& request) {
      return app.exit(request);
    } catch (const CLI::ParseError& error) {
      tell(fmt::format("{}; {}", error.what(), advice()));
      return usage_status;
    }
    if (!action) {
      std::cerr << app.help();
      return usage_status;
    }
    action();
    return status_;
  }

 private:
  CLI::App& add_command(const char* name, const char* summary, const std::string& example,
                        const std::function<void()>& chosen) {
    return Menu::add_command(app, name, summary, example, chosen);
  }

  /// Returns the option for the size.
  CLI::Option* add_request(CLI::App& command) {
    CLI::Option* const size =
        add(command, "--size", "SIZE", request_.size, base::parse_size, "Such as 4096, 64M or 1.5GiB");
    add(command, "--kind", "KIND", kind_, parse_kind, "memory, persistent or block (default: memory)")
        ->needs(size);
    command.add_option("--pool", request_.pool, "Only from this pool")->needs(size);
    add(command, "--tier", "TIER", request_.tier, base::parse_tier,
        "any, latency, bandwidth, capacity or persistent")
        ->needs(size);
    command.add_option("--copies", request_.copies, "2 for a mirror on two servers")
        ->check(CLI::Range(1, 2))
        ->needs(size);
    add_json(command);
    return size;
  }

  Request request() const {
    Request whole = request_;
    whole.block = kind_ == Kind::block;
    whole.persistent |= kind_ == Kind::persistent;
    return whole;
  }

  void add_explain() {
    auto& command = add_command(
        "explain",
        "Show this host's tiers, huge pages and paths or, with --size, each pool's verdict on a request",
        "explain --size 8G --mappable", [this] {
          app.get_subcommand("explain")->count("--size") == 0 ? explain(context)
                                                              : explain(context, request(), policy_);
        });
    CLI::Option* const size = add_request(command);
    command.add_flag("--mappable", request_.mappable, "Only memory that this host can map")->needs(size);
    add(command, "--policy", "POLICY", policy_, base::parse_pool_policy,
        "nearest, pack, best-fit or spread (default: the service's)")
        ->needs(size);
  }

  void add_up() {
    auto& command = add_command("up", "Run a whole fabric on loopback, until interrupted or for `-- COMMAND`",
                                "up --memory 4G -- ./my-program", [this] { status_ = up(context, up_); });
    add(command, "--dir", "DIR", up_.directory, as_typed,
        "Keep the service's state and the persistent regions here (default: discard them)");
    add(command, "--memory", "SIZE", up_.memory_bytes, base::parse_size,
        "The pool's size (default: the pools in weft.toml, else 1G)");
    add(command, "--persistent", "SIZE", up_.persistent_bytes, base::parse_size,
        "The persistent pool's size, or 0 for none (default: those in weft.toml, else 1G)");
    add(command, "--block", "SIZE", up_.block_bytes, base::parse_size,
        "Also serve a block pool over NVMe/TCP, kept in --dir, else in memory");
    add(command, "--lease-term", "TIME", up_.lease_term, base::parse_duration,
        "How long a dead holder's lease lasts (default: 30s)");
  }

  void add_run() {
    auto& command = add_command(
        "run",
        "Run `-- COMMAND`, unmodified, with its heap on a tier, on leases or far away, or its MPI on weft",
        "run --tier capacity --min-size 1M -- ./my-program", [this] { status_ = cli::run(context, run_); });
    auto* tier = add(
        command, "--tier", "PLACES", run_.places, base::parse_places,
        "latency, bandwidth, capacity, persistent or nodeN; several spill in order, as in bandwidth,node0");
    auto* policy = add(command, "--policy", "POLICY", run_.policy, base::parse_policy,
                       "prefer, bind or interleave; weights are written as in node0:3,node2:1");
    add(command, "--pool", "[NAME]", run_.pool, as_typed,
        "Take leases from the service, or from one of its pools")
        ->expected(0, 1)
        ->excludes(tier, policy);
    auto* far = command.add_flag("--far")
                    ->description("Keep large blocks in leases of any host, and page them in")
                    ->excludes(tier, policy);
    far->needs(add(command, "--local", "SIZE", run_.local_bytes, base::parse_size,
                   "The most of them that is resident")
                   ->needs(far));
    command.add_option("--copies", run_.copies, "2 to mirror them")->check(CLI::Range(1, 2))->needs(far);
    add(command, "--min-size", "SIZE", run_.min_bytes, base::parse_size,
        "Leave smaller blocks to the C library (default: 64K with --far)");
    add(command, "--limit", "SIZE", run_.limit_bytes, base::parse_size,
        "The most that each process's heap may hold");
    command.add_flag("--mpi", run_.mpi,
                     "Have Open MPI or MPICH choose weft, as in `weft run --mpi -- mpirun ...`");
    command.add_flag("--check", run_.checked, "Abort on a double or foreign free");
    command.parse_complete_callback([this, &command] {
      if (run_.command.empty() && command.remaining().empty())
        throw CLI::ValidationError("name a command after `--`");
    });
  }

  void add_job() {
    auto& command = add_command(
        "job", "Run `-- COMMAND` with memory and scratch of its own, and return them however it ends",
        "job --memory 8G --scratch 100G --stage-in mesh.dat --stage-out result.dat@1G+64M -- ./solver",
        [this] { status_ = job(context, job_); });
    const auto positive_size = [](const std::string& text) {
      const std::uint64_t bytes = base::parse_size(text);
      if (bytes == 0) base::fail(Errc::invalid_argument, "the size is zero; leave the option out");
      return bytes;
    };
    add(command, "--memory", "SIZE", job_.memory_bytes, positive_size, "Of the region `memory`");
    auto* scratch = add(command, "--scratch", "SIZE", job_.scratch_bytes, positive_size,
                        "Of the block region `scratch`, which is striped across the targets");
    const auto add_stages = [&](const char* name, std::vector<Stage>& stages, const char* help) {
      command
          .add_option_function<std::string>(
              name,
              [name, &stages](const std::string& text) {
                stages.push_back(parsed(name, Stage::parse, text));
              },
              help)
          ->type_name("FILE[@OFFSET[+SIZE]]")
          ->trigger_on_parse()
          ->needs(scratch);
    };
    add_stages("--stage-in", job_.inputs, "Copy it into the scratch first; may be repeated");
    add_stages("--stage-out", job_.outputs, "Copy the scratch into it afterwards; may be repeated");
    auto* mount =
        add(command, "--mount", "DIR", job_.mount, as_typed, "For root: the scratch as a file system here")
            ->needs(scratch);
    add(
        command, "--wait", "[TIME]", job_.wait,
        [](const std::string& text) {
          return text.empty() ? std::chrono::nanoseconds::max() / 2 : base::parse_duration(text);
        },
        "Wait for capacity, at most so long")
        ->expected(0, 1);
    add(command, "--name", "NAME", job_.name, as_typed,
        "What its regions' names begin with (default: a random one)");
    add(command, "--hosts", "LIST", job_.hosts, base::words_of,
        "Those that join the tenant's InfiniBand partition (default: this one)");
    command
        .add_flag("--hold", job_.hold,
                  "For a launcher: print the job's variables, and hold it until stdin ends")
        ->excludes(mount);
    command.parse_complete_callback([this, &command] {
      if (!command.remaining().empty()) return;
      if (job_.command.empty() != job_.hold)
        throw CLI::ValidationError("name a command after `--`, or else give --hold");
      if (!job_.memory_bytes && !job_.scratch_bytes)
        throw CLI::ValidationError("give --memory, --scratch or both");
    });
  }

  void add_leases() {
    add_json(add_command("pools", "List the pools and their free memory", "pools --json",
                         [this] { list_pools(context); }));
    add_json(add_command("leases", "List the leased regions", "leases", [this] { list_leases(context); }));

    auto& take = add_command("acquire", "Lease a named region that lasts until it is released",
                             "acquire --size 4G --name table", [this] { acquire(context, request()); });
    add_request(take)->required();
    take.add_option("--name", request_.name, "What others attach to it by")->required();
    take.add_flag("--persistent", request_.persistent,
                  "From a persistent pool, so that it outlasts every restart");

    auto& end = add_command("release", "End a named region, for all of its holders", "release table", [this] {
      tenant_ ? release_of(context, request_.name, *tenant_) : release(context, request_.name);
    });
    end.add_option("NAME", request_.name, "The region")->required();
    end.add_option("--tenant", tenant_, "Whose it is, for an administrator of the site");

    auto& connect =
        add_command("connect-args", "Print the arguments with which `nvme connect` attaches a block region",
                    "connect-args disk | xargs sudo nvme connect",
                    [this] { print_connect_args(context, request_.name); });
    connect.add_option("NAME", request_.name, "The region")->required();
  }

  void add_transfers() {
    add_transfer(add_command("put", "Copy a file into a named region", "put table data.bin --offset 4K",
                             [this] { put(context, transfer_); }),
                 "What to read; - is stdin", "Copy only this much (default: the whole file)");
    add_transfer(add_command("get", "Copy a named region into a file", "get table copy.bin --size 1M",
                             [this] { get(context, transfer_); }),
                 "What to write; - is stdout", "Copy only this much (default: up to the region's end)");
  }

  void add_transfer(CLI::App& command, const char* file_help, const char* size_help) {
    command.add_option("NAME", transfer_.name, "The region")->required();
    command.add_option("FILE", transfer_.file, file_help)->required();
    add(command, "--offset", "SIZE", transfer_.offset, base::parse_size, "Where in the region to start");
    add(command, "--size", "SIZE", transfer_.size_bytes, base::parse_size, size_help);
  }

  /// What follows the `--` of `up`, `run` or `job` bypasses CLI11, which would split a word such as `[a,b]`.
  void take_command_to_run(std::vector<std::string>& words) {
    const auto name = std::find_first_of(words.begin(), words.end(), names.begin(), names.end());
    const auto dashes = std::find(name, words.end(), "--");
    if (dashes == words.end() || !runs_command(*name)) return;
    // A script's empty variable must not start a fabric that runs for ever.
    if (dashes + 1 == words.end()) throw CLI::ValidationError("no command follows `--`");
    (*name == "up"    ? up_.command
     : *name == "job" ? job_.command
                      : run_.command)
        .assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }

  std::string advice() const {
    const auto chosen = app.get_subcommands();
    const auto unknown = app.remaining();
    if (chosen.empty()) {
      if (unknown.empty() || unknown.front().starts_with('-')) return "see `weft --help`";
      return fmt::format("the nearest command is `weft {}`", base::nearest(unknown.front(), names));
    }
    const std::string& name = chosen.front()->get_name();
    const bool forgot_dashes = runs_command(name) && !unknown.empty() && !unknown.front().starts_with('-');
    return forgot_dashes ? "put `--` before the command to run" : fmt::format("see `weft {} --help`", name);
  }

  int status_ = 0;

  UpOptions up_;
  RunOptions run_;
  JobOptions job_;
  Request request_;
  Kind kind_ = Kind::memory;
  std::optional<base::PoolPolicy> policy_;
  std::optional<std::string> tenant_;
  Transfer transfer_;
};

}  // namespace
}  // namespace weft::cli

int main(int argc, char** argv) {
  try {
    return weft::cli::CommandLine().run({argv + std::min(argc, 1), argv + argc});
  } catch (const std::exception& error) {
    weft::cli::tell(error.what());
    return weft::cli::failure_status;
  }
}
