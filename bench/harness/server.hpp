// The process at the other end.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

namespace weft::bench {

/// A child on one core that prints `ready TEXT` once it serves. It does not outlive this process.
class Server {
 public:
  Server(const std::vector<std::string>& command, int core);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() { stop(); }

  const std::string& ready() const { return ready_; }

  /// Takes a server that polls without end off its core, and puts it back.
  void freeze() const;
  void thaw() const;
  /// Waits, for up to a second, until a server that sleeps when it has no work does so.
  void await_sleep() const;

  /// Of all its threads.
  std::chrono::nanoseconds cpu_time() const;
  /// The most that has been resident.
  std::uint64_t peak_bytes() const;

 private:
  bool asleep() const;
  void stop() const noexcept;

  pid_t pid_;
  std::string ready_;
};

/// The path of a program that is installed beside this one.
std::string sibling_program(const std::string& name);

}  // namespace weft::bench
