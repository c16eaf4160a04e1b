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

/// Whatever is handed to it must stay valid until `run` returns; nothing runs after that. `post` and `stop`
/// are for any thread, and the rest for the loop's own.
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
  void stop_when_readable(base::Fd fd);

  void post(Task task);
  void after(std::chrono::nanoseconds delay, Task task);
  /// Runs `work` on another thread, and then `done` on this one with what it threw.
  void offload(Task work, std::function<void(std::exception_ptr)> done);

  /// Sends a request, and runs `done` on this thread.
  void call(const Origin& origin, const Call& call, std::function<void(const Answer&)> done);

  /// Returns the port, which is a free one if `port` is 0. The addresses in `plain` may do without TLS.
  /// Throws.
  std::uint16_t listen(const std::string& host, std::uint16_t port, const Identity& identity,
                       const Handler& handler, const std::vector<std::string>& plain = {});

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weft::control
