// What one connection to the embedded target is to NVMe: a queue of a controller. No I/O.
#pragma once

#include <bitset>
#include <map>
#include <optional>

#include "transports/clock.hpp"
#include "transports/nvme/chap.hpp"
#include "transports/nvme/target/volume.hpp"

namespace weft::nvme::target {

inline constexpr std::uint16_t max_io_queues = 128;
inline constexpr std::uint16_t max_entries = 128;
inline constexpr std::size_t max_transfer_bytes = std::size_t{256} << 10;
inline constexpr std::size_t io_capsule_bytes = std::size_t{16} << 10;
inline constexpr std::uint32_t space_id = 1;
inline constexpr std::uint32_t version = 0x1'0300;

struct Served : Subsystem {
  bool removed = false;
  std::size_t dying_queues = 0;  ///< that are closed, and whose commands a disk has yet to finish
};

struct Controller {
  std::uint16_t id = 0;
  std::shared_ptr<Served> subsystem{};  ///< none for discovery
  std::string host{};
  Uuid host_id{};
  std::chrono::milliseconds keep_alive_time{};
  Clock::time_point expiry = Clock::time_point::max();
  std::uint32_t configuration = 0;
  std::uint32_t events = 0;
  bool awaits_event = false;
  bool ended = false;
  std::bitset<max_io_queues + 1> queues{};

  bool enabled() const noexcept { return (configuration & property::enable) != 0; }
  void renew(Clock::time_point now) noexcept {
    expiry = keep_alive_time.count() == 0 ? Clock::time_point::max() : now + keep_alive_time;
  }
};

/// What the sessions of one target share.
struct Directory {
  std::vector<base::Rail> rails;
  std::map<std::string, std::shared_ptr<Served>, std::less<>> subsystems;
  std::map<std::uint16_t, std::shared_ptr<Controller>> controllers;
  std::uint16_t last_id = 0;
  std::uint64_t generation = 0;
  Clock::time_point started = Clock::now();
  Clock::time_point now = started;  ///< when the target's present turn began
};

class Session {
 public:
  explicit Session(Directory& directory) noexcept;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { end(); }

  /// Of an I/O queue that may be used. Else null.
  const Served* io_subsystem() const noexcept {
    return admitted_ && queue_ != 0 ? controller_->subsystem.get() : nullptr;
  }
  Served* subsystem() const noexcept { return controller_ ? controller_->subsystem.get() : nullptr; }
  std::uint16_t queue() const noexcept { return queue_; }
  std::uint16_t entries() const noexcept { return entries_; }
  bool has_flow_control() const noexcept { return flow_control_; }

  /// Whether its connection must close: its host is slow to connect, or its controller or its lease has
  /// ended.
  bool is_over() const noexcept;
  void end() noexcept;

  /// Any command but I/O. `data` holds what came with it, or takes what it yields. No answer means none ever.
  std::optional<Completion> run(const Command& command, std::span<std::byte> data);

 private:
  // session.cpp
  Completion run_fabrics(const Command& command, std::span<std::byte> data);
  Completion connect(const Command& command, const ConnectData& data);
  Completion make_controller(const Command& command, const ConnectData& data, std::shared_ptr<Served> served);
  Completion join_controller(std::uint16_t queue, const ConnectData& data, const Served* served);
  Completion get_property(std::uint32_t offset) const noexcept;

  // authentication.cpp
  Completion hear(std::span<const std::byte> message);
  Completion tell(std::span<std::byte> room);
  chap::Bytes challenge(const chap::Negotiate& offer);
  chap::Bytes judge(std::span<const std::byte> reply);

  // admin.cpp
  std::optional<Completion> run_admin(const Command& command, std::span<std::byte> data);
  Completion identify(const Command& command, std::span<std::byte> data) const;
  Completion get_log(const Command& command, std::span<std::byte> data) const;
  Completion use_feature(const Command& command);

  Directory& directory_;
  const Clock::time_point deadline_;  // to be admitted by
  std::shared_ptr<Controller> controller_;
  std::uint16_t queue_ = 0;
  std::uint16_t entries_ = admin_entries;
  bool flow_control_ = true;
  bool admitted_ = false;
  bool ended_ = false;

  bool refused_ = false;   // for a wrong key, after which it gets no second try
  chap::Bytes challenge_;  // until it is answered
  chap::Bytes untold_;
};

/// Fills `room` from the front of `bytes`, and then with zeros.
void yield(std::span<std::byte> room, std::span<const std::byte> bytes) noexcept;

}  // namespace weft::nvme::target
