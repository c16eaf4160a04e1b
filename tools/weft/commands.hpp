// The commands of `weft`, with their arguments parsed. Each throws weft::Error.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>
#include <weft/runtime.hpp>

#include "base/config.hpp"

namespace weft::cli {

/// The flags that every command takes.
struct Context {
  RuntimeOptions flags;
  bool json = false;

  /// weft.toml and the variables, with the flags on top.
  base::Config config() const;
  /// The same, for a command that makes no sense without a service.
  base::Config service_config() const;
  Runtime connect() const;
  /// As variables, for programs that read their own settings.
  void export_flags() const;
};

struct UpOptions {
  std::optional<std::string> directory;
  std::optional<std::uint64_t> memory_bytes;
  std::optional<std::uint64_t> persistent_bytes;
  std::uint64_t block_bytes = 0;
  std::optional<std::chrono::nanoseconds> lease_term;
  std::vector<std::string> command;
};

/// Returns the exit status.
int up(const Context& context, const UpOptions& options);

struct RunOptions {
  std::vector<Place> places;
  std::optional<Policy> policy;
  std::optional<std::string> pool;           ///< empty: any
  std::optional<std::uint64_t> local_bytes;  ///< of far memory
  unsigned copies = 1;
  std::optional<std::uint64_t> min_bytes;
  std::uint64_t limit_bytes = 0;
  bool checked = false;
  bool mpi = false;
  std::vector<std::string> command;
};

/// Returns the exit status, unless this process has become the command.
int run(const Context& context, RunOptions options);

/// A file to copy into a job's scratch, or out of it.
struct Stage {
  /// FILE, FILE@OFFSET or FILE@OFFSET+SIZE.
  static Stage parse(const std::string& text);

  std::string file;
  std::optional<std::uint64_t> offset{};
  std::optional<std::uint64_t> size_bytes{};
};

struct JobOptions {
  std::optional<std::uint64_t> memory_bytes;
  std::optional<std::uint64_t> scratch_bytes;
  std::vector<Stage> inputs;
  std::vector<Stage> outputs;
  std::optional<std::string> mount;
  std::optional<std::chrono::nanoseconds> wait;
  std::optional<std::string> name;
  std::vector<std::string> hosts;
  bool hold = false;
  std::vector<std::string> command;
};

/// Returns the exit status.
int job(const Context& context, const JobOptions& options);

void list_pools(const Context& context);
void list_leases(const Context& context);
void acquire(const Context& context, Request request);
void release(const Context& context, const std::string& name);
void print_connect_args(const Context& context, const std::string& name);

struct Transfer {
  std::string name;
  std::string file;  ///< "-" is stdin or stdout
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> size_bytes;
  std::function<void()> before_piece = [] {};  ///< what it throws ends the transfer
};

/// Returns the number of bytes.
std::uint64_t put(const Context& context, const Transfer& transfer);
void get(const Context& context, const Transfer& transfer);

void explain(const Context& context);
void explain(const Context& context, const Request& request, std::optional<base::PoolPolicy> policy);

}  // namespace weft::cli
