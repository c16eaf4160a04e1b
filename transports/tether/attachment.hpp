// One region as its server knows this runtime to hold it.
#pragma once

#include "transports/tether/tether.hpp"

namespace weft::tether {

class Attachment {
 public:
  enum class News { revoked, server_gone, restored };

  /// Runs on the monitor's thread, under the tether's lock, and never after the destructor.
  using Listener = std::function<void(News)>;

  /// Sends `request` as an `attach`, and waits for `reply`. Throws weft::Error.
  Attachment(std::shared_ptr<Tether> tether, const Message& request, Clock::duration timeout,
             Listener listener, Parcel& reply);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  /// Waits briefly for the server to agree, so that the memory is free by the time its lease is returned.
  ~Attachment();

  const std::shared_ptr<Tether>& tether() const noexcept { return tether_; }
  std::uint32_t handle() const noexcept { return request_.handle; }
  std::string_view provider() const noexcept { return request_.provider.get(); }
  bool ended() const noexcept { return ended_; }

  bool keyed() const noexcept { return keyed_; }
  std::uint64_t key() const noexcept { return key_; }
  std::uint64_t address() const noexcept { return address_; }

  /// Around each one-sided transfer. The server keeps an ended lease's memory until the last has ended,
  /// since it cannot see them itself. False if the lease has ended.
  bool begin_one_sided() noexcept {
    // Either this sees `ended_`, or the monitor, which sets it and then counts, sees this transfer.
    ++one_sided_;
    if (!ended_) return true;
    --one_sided_;
    return false;
  }
  void end_one_sided() noexcept { --one_sided_; }

 private:
  friend class Tether;

  // These run under the tether's lock.
  void on_attached(const Message& reply);
  void on_revoked();
  void on_broken();
  bool is_mapped() const noexcept { return (request_.flags & Message::map) != 0; }
  void forget(Tether::Lock& lock, Clock::duration wait) noexcept;

  const std::shared_ptr<Tether> tether_;
  const Listener listener_;
  Message request_;
  bool established_ = false;
  bool cut_off_ = false;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> keyed_ = false;
  std::atomic<std::uint64_t> key_ = 0;
  std::atomic<std::uint64_t> address_ = 0;
  std::atomic<std::uint32_t> one_sided_ = 0;
};

}  // namespace weft::tether
