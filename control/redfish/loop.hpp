// The one thread on which a service or an agent runs, and its HTTPS listener.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/fd.hpp"
#include "control/redfish/caller.hpp"
#include "control/redfish/http.hpp"
#include "control/redfish/tls.hpp"

namespace weft::control {

/// A listening socket. Connections wait in it while no loop takes them.
struct Port {
  /// A free one if `wanted` is 0. Throws.
  Port(const std::string& host, std::uint16_t wanted);

  base::Fd socket;
  std::uint16_t number = 0;
  bool ipv6 = false;
};

/// Whatever is handed to it must stay valid until `run` returns; nothing runs after that. `post`, `stop` and
/// `stopped` are for any thread, and the rest for the loop's own.
class Loop {
 public:
  using Task = std::function<void()>;

  static constexpr std::size_t max_header_bytes = 16U << 10;
  static constexpr std::size_t max_body_bytes = 1U << 20;
  static constexpr std::size_t max_connections = 8192;

  /// `request_time` is how long a peer may take over a handshake, a request or a response.
  explicit Loop(std::chrono::nanoseconds request_time = std::chrono::seconds(10));
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  void run();
  void stop();
  bool stopped() const noexcept;
  void stop_when_readable(const base::Fd& fd);

  void post(Task task);
  void after(std::chrono::nanoseconds delay, Task task);
  /// Runs `work` on another thread, and then `done` on this one with what it threw.
  void offload(Task work, std::function<void(std::exception_ptr)> done);

  /// Sends a request, and runs `done` on this thread.
  void call(const Origin& origin, const Call& call, std::function<void(const Answer&)> done);

  /// From now on a request is sent only if `allowed` says so just before. If it does not, the loop stops.
  void guard_calls(std::function<bool()> allowed);

  /// The addresses in `plain` may do without TLS. Throws.
  void listen(const Port& port, const Identity& identity, const Handler& handler,
              const std::vector<std::string>& plain = {});
  /// Returns the port, which is a free one if `port` is 0.
  std::uint16_t listen(const std::string& host, std::uint16_t port, const Identity& identity,
                       const Handler& handler, const std::vector<std::string>& plain = {}) {
    const Port bound(host, port);
    listen(bound, identity, handler, plain);
    return bound.number;
  }

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weft::control
