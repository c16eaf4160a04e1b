// A block region's hold on its namespace, across whatever associations that takes.
#pragma once

#include <mutex>

#include "transports/nvme/host/association.hpp"
#include "transports/tether/attachments.hpp"

namespace weft::nvme {

/// Thread-safe. A thread of its own keeps the association alive, connects I/O queues, and after a loss tries
/// each address in turn, so that no queue ever waits in a call.
class Controller {
 public:
  struct Options {
    /// With a namespace. If that names no subsystem, its rails are asked for their only one.
    base::Copy copy;
    Clock::duration timeout;
    tether::Attachments::Listener listener;
    /// Of a lease: where the region is now. Throws Errc::lease_ended, or whatever else keeps it from knowing.
    std::function<base::Copy()> look_up{};
  };

  /// Connects. Throws weft::Error, with each address's reason.
  Controller(Options options, verbs::Domains& domains);

  /// As they were at the start.
  const base::Copy& copy() const noexcept { return first_copy_; }
  const Space& space() const noexcept { return space_; }
  const std::string& carrier() const noexcept { return carrier_; }
  /// Why no address before that one was taken.
  const std::string& passed_over() const noexcept { return passed_over_; }

  /// No listener or look-up runs after it.
  void close() noexcept;
  bool closed() const noexcept { return thread_.stopping(); }
  /// From now on it refuses queues, and does not reconnect.
  void end_lease() noexcept;
  bool lease_has_ended() const noexcept { return lease_ended_; }

  /// A queue with no wire if none is ready yet, or if none will be, which sets `refusal`.
  IoQueue take_queue(base::Status& refusal) noexcept;
  /// For one that is idle and sound.
  void give_back(IoQueue queue) noexcept;
  /// Ends the association, for the loss of one of its queues.
  void report(Bond& bond, const Fault& fault) noexcept;
  /// Until then, a controller that is lost may still run writes, and no queue may start on another.
  void haunt(Clock::time_point until) noexcept;
  bool is_haunted() const noexcept { return Clock::now() < haunted_until_.load(); }
  /// Why an operation has found no queue in its time.
  base::Status absence() const noexcept { return absence_; }

  /// How often the target has lost its write cache, and how many of those a persist has told of.
  std::atomic<unsigned> cache_losses = 0;
  std::atomic<unsigned> cache_losses_told = 0;

 private:
  Approach approach(const base::Rail& rail) const;
  void find_subsystem();
  std::string associate();
  void adopt(std::unique_ptr<Association> association);
  void run() noexcept;
  void serve();
  void drop(const std::string& reason);
  void reconnect();

  Options options_;
  verbs::Domains& domains_;
  base::Copy first_copy_;
  Space space_;
  std::string carrier_;
  std::string passed_over_;

  // These are the thread's.
  std::unique_ptr<Association> association_;
  std::size_t next_rail_ = 0;
  std::string cache_life_;

  std::atomic<base::Status> absence_ = WEFT_ERROR_PEER_LOST;
  std::atomic<bool> lease_ended_ = false;
  std::atomic<Clock::time_point> haunted_until_{};
  std::mutex mutex_;
  std::vector<IoQueue> spares_;
  bool wanted_ = false;
  base::Status refusal_ = WEFT_OK;
  Fault reported_;

  Background thread_;
};

}  // namespace weft::nvme
