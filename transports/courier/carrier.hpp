// What a network must do for a courier: move frames, and read a peer's memory.
#pragma once

#include <list>
#include <span>
#include <string>

#include "base/config.hpp"
#include "transports/courier/operation.hpp"
#include "transports/mapped/mapping.hpp"

namespace weft::courier {

class Route;

enum class Attempt { taken, later, failed };

/// One endpoint for all peers. Set-up throws weft::Error.
class Carrier {
 public:
  class Listener {
   public:
    /// The frame is good until this returns. Those of one route may come out of order.
    virtual void on_frame(std::span<const std::byte> frame) = 0;
    virtual void on_fetched(Operation& sink, bool succeeded) = 0;

   protected:
    ~Listener() = default;
  };

  static constexpr std::size_t max_fetch_bytes = std::size_t{1} << 30;

  Carrier(Way its_way, std::size_t its_frame_bytes);
  Carrier(const Carrier&) = delete;
  Carrier& operator=(const Carrier&) = delete;
  virtual ~Carrier() = default;

  /// What a peer opens a route to.
  virtual std::string name() const = 0;
  virtual std::unique_ptr<Route> open(std::string_view peer_name, std::uint64_t session) = 0;
  /// Lets a peer open a route with that session, until it is dismissed.
  virtual void admit(std::uint64_t /*session*/) {}
  virtual void dismiss(std::uint64_t /*session*/) {}

  /// Opens the bytes to peers for as long as the result lives, and says how in the offer. Null if it cannot,
  /// or if frames are quicker.
  virtual std::shared_ptr<void> lend(std::span<std::byte> bytes, Offer& offer) = 0;

  /// False if nothing happened.
  virtual bool poll(Listener& listener) = 0;
  /// Takes connections, at the price of a system call.
  virtual void tend() {}
  /// If `may_sleep` has just said yes, one of these polls readable when there is work. There may be none.
  virtual std::vector<int> wait_fds() const = 0;
  virtual bool may_sleep() = 0;

  const Way way;
  const std::size_t frame_bytes;

 protected:
  friend class Route;

  static constexpr std::size_t frames_each_way = 64;

  /// A read in flight.
  struct Fetch {
    std::array<void*, 9> scratch{};  ///< the carrier's
    Operation* sink;                 ///< null once its route is gone
    Route* route;                    ///< likewise
    std::shared_ptr<void> registration{};
  };

  /// Frames to send, and then as many to receive into.
  std::span<std::byte> memory() const noexcept { return memory_.bytes(); }
  std::span<std::byte> frame(std::size_t index) const noexcept {
    return memory().subspan(index * frame_bytes, frame_bytes);
  }
  void on_sent(std::size_t index, bool succeeded) noexcept;
  void on_fetched(const Fetch& fetch, bool succeeded, Listener& listener);
  /// For a destructor, whose endpoint must outlive them.
  void unregister_fetches() noexcept {
    for (Fetch& fetch : fetches_) fetch.registration.reset();
  }

 private:
  mapped::Mapping memory_;
  std::vector<std::size_t> idle_;
  std::array<Route*, frames_each_way> users_{};
  std::list<Fetch> fetches_;
};

/// The way to one peer.
class Route {
 public:
  explicit Route(Carrier& carrier) noexcept : carrier_(carrier) {}
  Route(const Route&) = delete;
  Route& operator=(const Route&) = delete;
  virtual ~Route();

  Carrier& carrier() const noexcept { return carrier_; }
  /// Moves the set-up on. Throws weft::Error.
  virtual bool is_connected() = 0;
  bool has_failed() const noexcept { return failed_; }
  bool is_idle() const noexcept { return frames_ == 0; }

  /// The frame that is being filled, or null if this route has its share.
  std::byte* frame() noexcept;
  Attempt send(std::size_t size_bytes) noexcept;
  /// Reads the start of the sink's offer into its flat buffer.
  Attempt fetch(Operation& sink);

 protected:
  using Fetch = Carrier::Fetch;

  bool is_fetching() const noexcept;

  /// The frame is the carrier's until `Carrier::on_sent`.
  virtual Attempt post(std::size_t index, std::size_t size_bytes) noexcept = 0;
  virtual Attempt post(Fetch& fetch, std::span<std::byte> into, const Offer& offer) = 0;

  /// A slow peer leaves the rest to others.
  static constexpr std::size_t max_frames = 8;

 private:
  friend class Carrier;
  static constexpr std::size_t none = SIZE_MAX;

  Carrier& carrier_;
  std::size_t filling_ = none;
  std::size_t frames_ = 0;
  bool failed_ = false;
};

/// `waitable` if the courier may sleep.
std::unique_ptr<Carrier> open_fabric_carrier(const std::string& provider, const std::string& address,
                                             const base::FabricConfig& config, bool waitable);
std::unique_ptr<Carrier> open_verbs_carrier(const std::string& address);

}  // namespace weft::courier
