// Setting a queue up, and commands on it that are waited for. None of this is on the data path.
#pragma once

#include <functional>
#include <optional>

#include "transports/background.hpp"
#include "transports/clock.hpp"
#include "transports/nvme/chap.hpp"
#include "transports/nvme/host/wire.hpp"

namespace weft::nvme {

/// What a host needs to talk to one subsystem at one address.
struct Approach {
  base::Rail rail;
  base::Namespace names;
  verbs::Domains& domains;
  Clock::duration timeout;   ///< for each answer
  const Background& thread;  ///< whose stopping ends any wait
};

/// Its calls throw weft::Error, whose sentence calls the target "it".
class Dialogue {
 public:
  /// One each may be in flight.
  enum Id : std::uint16_t { waited_for, keep_alive, event, id_count };

  /// Connects and authenticates. `meanwhile` runs often during any wait.
  Dialogue(const Approach& approach, WireOptions options, std::chrono::milliseconds keep_alive_time,
           std::function<void()> meanwhile = {});

  std::uint16_t controller() const noexcept { return controller_; }
  std::unique_ptr<Wire> release() && { return std::move(wire_); }

  /// Of an admin queue. Returns the controller's capabilities.
  std::uint64_t enable();

  /// `data` goes or comes as the command says.
  Completion attempt(Command command, std::span<std::byte> data = {});
  /// The same, but it must succeed. `what` is its name.
  Completion run(std::string_view what, const Command& command, std::span<std::byte> data = {});
  template <class T>
  T fetch(std::string_view what, const Command& command) {
    T value{};
    run(what, command, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  /// For a command with no data, whose answer is taken later.
  void post(Id id, Command command);
  std::optional<Completion> take(Id id);
  /// Until the wire or the thread's bell may have news.
  void sleep(Clock::duration limit) const;

 private:
  void wait_until(const std::function<bool()>& done);
  void connect(const WireOptions& options, std::chrono::milliseconds keep_alive_time);
  std::uint64_t get_property(std::uint32_t offset);

  // In authentication.cpp.
  void authenticate();
  void send_message(chap::Bytes message);
  chap::Bytes receive_message(chap::Kind kind, std::uint16_t transaction);

  const Approach approach_;
  const std::function<void()> meanwhile_;
  std::unique_ptr<Wire> wire_;
  std::uint16_t controller_ = any_controller;
  std::array<std::optional<Completion>, id_count> answers_;
};

/// Reads `size` bytes at `offset` of a log page.
Command get_log(std::uint8_t log, std::size_t size, std::uint64_t offset = 0);

}  // namespace weft::nvme
