// One queue of a controller, as TCP or RDMA carries it.
#pragma once

#include <memory>

#include "base/descriptor.hpp"
#include "transports/nvme/fault.hpp"
#include "transports/nvme/spec.hpp"

namespace weft::verbs {
class Domains;
}

namespace weft::nvme {

/// The most commands in flight on a queue, whose ids are below this.
inline constexpr std::uint16_t max_depth = 127;

struct WireOptions {
  base::Rail rail;
  std::uint16_t queue = 0;  ///< 0 is the admin queue
  std::uint16_t depth = admin_entries - 1;
  std::uint16_t controller = any_controller;
  std::size_t capsule_bytes = 0;  ///< the most data that may travel with a command
  std::size_t memory_bytes = 0;
  bool header_digests = false;
  bool data_digests = false;
};

/// Belongs to one thread at a time, and never waits. Once it is destroyed no buffer is touched.
class Wire {
 public:
  Wire() = default;
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  virtual ~Wire() = default;

  /// Moves the set-up on, and says whether it is done. Throws weft::Error.
  virtual bool is_connected() = 0;

  /// Its own, which any command's data may lie in.
  virtual std::span<std::byte> memory() const noexcept = 0;
  /// Other data is worth using in place from this size up, and must be borrowed for its command first.
  virtual std::size_t min_borrowed_bytes() const noexcept { return 0; }
  virtual bool borrow(std::uint16_t /*id*/, std::span<std::byte> /*data*/, bool /*incoming*/) noexcept {
    return true;
  }

  /// The command's id is not in flight. Nothing is sent before `flush`, which says whether anything was.
  virtual void post(const Command& command, std::span<std::byte> data) noexcept = 0;
  virtual bool flush() noexcept = 0;
  /// Completions of commands that were in flight, valid until the next call. Sets `heard` if anything came.
  virtual std::span<const Completion> poll(bool& heard) noexcept = 0;
  virtual const Fault& fault() const noexcept = 0;

  enum class Sleep { never, briefly, until_readable };
  virtual Sleep prepare_to_sleep() noexcept = 0;
  virtual int wait_fd() const noexcept = 0;
};

// Both start to connect, and throw weft::Error.
std::unique_ptr<Wire> open_tcp_wire(const WireOptions& options);
std::unique_ptr<Wire> open_rdma_wire(const WireOptions& options, verbs::Domains& domains);

}  // namespace weft::nvme
