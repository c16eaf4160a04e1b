// A runtime's end of its tether to one memory server.
#pragma once

#include <poll.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/error.hpp"
#include "transports/background.hpp"
#include "transports/clock.hpp"
#include "transports/tether/channel.hpp"
#include "transports/tether/ports.hpp"
#include "transports/tether/socket.hpp"

namespace weft::tether {

class Attachment;

/// A request on its way. If the tether breaks, the reply is made up and says WEFT_ERROR_PEER_LOST.
struct Call {
  std::atomic<bool> done = false;
  Parcel reply;  ///< readable once done
};

/// Thread-safe. A Monitor's thread does the receiving. A broken tether is dialled again by the next
/// call, and then attaches its regions anew before anything else.
class Tether {
 public:
  Tether(const Address& address, std::uint64_t server, const Bell& monitor) noexcept
      : address_(address), server_(server), monitor_(monitor) {}

  /// Never waits.
  std::shared_ptr<Call> call(const Message& request);
  /// A request with no reply, dropped if the tether is broken.
  void tell(const Message& request) noexcept;

  /// Reads what the server has said, without waiting for the monitor to get to it.
  void catch_up() noexcept;

  /// Rises whenever the server has closed this tether's sessions.
  std::uint64_t generation() const noexcept { return generation_; }
  bool connected() const noexcept;
  /// Whether the service has given the server up, and it has not spoken since.
  bool is_deserted() const noexcept { return deserted_; }
  /// This host's address on the way to the server. Throws if the tether is broken.
  std::string local_host() const;

  /// Names the interface that carries the data, which by default is the tether's own.
  void use_port(std::string interface, std::uint16_t partition);
  /// The InfiniBand key of sessions that begin from now on, or zero.
  std::uint16_t partition() const noexcept { return partition_; }
  std::string port() const;
  bool port_is_down() const noexcept { return port_down_; }

  /// Tells the holders that a queue has given up on this rail for now.
  void report_failure(base::Status status) noexcept;

  // For the monitor.

  /// What to wait for. Sets `soon` if there is something to look at again that no event will announce.
  pollfd interest(bool& soon) const noexcept;
  void serve() noexcept;
  void check_port(const PortWatch& ports);

 private:
  friend class Attachment;
  using Lock = std::unique_lock<std::mutex>;

  // All of these run under the mutex.
  std::shared_ptr<Call> start(Message request);
  void send(Message request);
  void dial();
  bool await(Lock& lock, const Call& call, Clock::duration timeout);
  void dispatch(Parcel parcel);
  void break_off(int number);
  void finish(Call& call, int number);

  const Address address_;
  const std::uint64_t server_;
  const Bell& monitor_;
  std::atomic<std::uint64_t> generation_ = 0;
  std::atomic<bool> port_down_ = false;
  std::atomic<std::uint16_t> partition_ = 0;
  std::atomic<bool> deserted_ = false;

  mutable std::mutex mutex_;
  std::condition_variable answered_;
  std::optional<Channel> channel_;
  std::string port_;
  bool silent_ = false;  // whether the server has been waited for in vain since it last spoke
  std::uint32_t last_call_ = 0;
  std::uint32_t last_handle_ = 0;
  std::unordered_map<std::uint32_t, std::shared_ptr<Call>> calls_;
  std::unordered_map<std::uint32_t, Attachment*> attachments_;
  std::vector<std::uint32_t> letting_go_;  // revoked, with one-sided transfers still in flight
};

}  // namespace weft::tether
