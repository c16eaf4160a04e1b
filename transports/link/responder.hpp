// What a path must do for a memory server.
#pragma once

#include <memory>
#include <string>

#include "transports/program/serve.hpp"

namespace weft::link {

/// Opens memory to one-sided transfers for as long as it lives.
struct Key {
  std::shared_ptr<void> registration{};  ///< null if the client has to send requests instead
  std::uint64_t value = 0;
  std::uint64_t address = 0;  ///< what the client calls the first byte
  std::string refusal{};      ///< what stands in the way, if the user could mend it
};

/// One endpoint that answers many sessions' requests. It belongs to one thread. A client is known by its
/// `holdings`, which outlive its keys and its sessions. Set-up calls throw weft::Error.
class Responder {
 public:
  Responder() = default;
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;
  virtual ~Responder() = default;

  virtual std::string name() const = 0;
  /// Whether an adapter moves one-sided bytes. Closing a key then stops a transfer that is under way.
  virtual bool has_adapter() const noexcept = 0;

  /// Before the client's first key or session.
  virtual void admit(const program::Holdings& /*holdings*/) {}
  /// After its last.
  virtual void dismiss(const program::Holdings& /*holdings*/) noexcept {}

  virtual Key open_key(const program::Memory& memory, const program::Holdings& holdings) = 0;

  /// Returns the secret that the session's requests carry.
  virtual std::uint64_t open_session(std::string_view peer_name, const program::Holdings& holdings) = 0;
  /// From its return nothing that the session sent is applied, not even the rest of a one-sided write.
  virtual void close_session(std::uint64_t secret) noexcept = 0;

  /// Makes progress and takes what has arrived. False if nothing has.
  virtual bool collect() noexcept = 0;
  /// Serves what `collect` took.
  virtual void answer() noexcept = 0;

  /// Whether it must be polled now and then, because no event on `wait_fd` will ask for that.
  virtual bool needs_ticks() const noexcept = 0;
  virtual int wait_fd() const noexcept = 0;
  virtual bool may_sleep() noexcept = 0;
};

}  // namespace weft::link
