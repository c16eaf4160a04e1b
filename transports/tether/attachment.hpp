// One region as its server knows this runtime to hold it.
#pragma once

#include "transports/tether/tether.hpp"

namespace weft::tether {

class Attachment {
 public:
  enum class News { attached, revoked, outdated, broken, restored, port_changed };

  /// Runs under the tether's lock, and never after the destructor.
  using Listener = std::function<void(News, const std::string& text)>;

  /// Sends `request` as an `attach`, now and whenever the tether is dialled again.
  Attachment(std::shared_ptr<Tether> tether, const Message& request, Listener listener);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  /// Waits briefly for the server to agree, so that the memory is free by the time its lease is returned.
  ~Attachment();

  /// The first reply, if it agrees and comes within `wait`. Throws weft::Error, which cites `timeout`.
  Parcel await(Clock::duration wait, Clock::duration timeout);

  const std::shared_ptr<Tether>& tether() const noexcept { return tether_; }
  std::uint32_t handle() const noexcept { return request_.handle; }
  std::string_view provider() const noexcept { return request_.provider.get(); }
  bool ended() const noexcept { return ended_; }

  /// Whether the region may now be elsewhere, or be reached in another way.
  bool outdated() const noexcept { return outdated_; }
  /// Once the region is open in its new way: ends, lets the server know, and has no more news.
  void retire() noexcept;

  /// Whether writes must go as requests.
  bool is_ordered() const noexcept { return (request_.flags & Message::ordered) != 0; }
  bool is_mirrored() const noexcept { return (request_.flags & Message::mirrored) != 0; }
  /// Whether its server is sure still to be the mirror's primary.
  bool is_vouched_for() const noexcept { return Clock::now() < vouched_until_.load(); }
  void vouch_until(Clock::time_point time) noexcept { vouched_until_ = time; }

  /// Whether the server has agreed on the present connection.
  bool attached() const noexcept { return attached_; }
  /// Whether it has declined, so that it would not know the handle.
  bool refused() const noexcept { return refused_; }
  /// These three only once it is keyed.
  std::uint64_t size_bytes() const noexcept { return size_bytes_; }
  bool writable() const noexcept { return writable_; }
  bool allows(std::uint64_t offset, std::uint64_t size, bool write) const noexcept {
    return offset <= size_bytes_ && size <= size_bytes_ - offset && (writable_ || !write);
  }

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
  /// Rises with any news of the hold, its key or its tether's sessions.
  std::uint32_t changes() const noexcept { return changes_; }
  /// The same as above, but also false if there has been news.
  bool begin_one_sided(std::uint32_t changes_seen) noexcept {
    ++one_sided_;
    if (changes_ == changes_seen) [[likely]]
      return true;
    --one_sided_;
    return false;
  }
  void end_one_sided() noexcept { --one_sided_; }

 private:
  friend class Tether;

  // These run under the tether's lock.
  void on_attached(const Message& reply);
  void on_revoked();
  void on_outdated();
  void on_broken();
  void on_port_change(const std::string& text) { tell(News::port_changed, text); }
  void tell(News news, const std::string& text) const {
    if (!retired_) listener_(news, text);
  }
  bool is_mapped() const noexcept { return (request_.flags & Message::map) != 0; }

  const std::shared_ptr<Tether> tether_;
  const Listener listener_;
  Message request_;
  std::shared_ptr<Call> first_call_;
  bool established_ = false;  // whether the server has ever agreed, after which the next two are constant
  bool writable_ = false;
  std::uint64_t size_bytes_ = 0;
  bool retired_ = false;
  std::atomic<bool> outdated_ = false;
  std::atomic<Clock::time_point> vouched_until_{};
  std::atomic<bool> attached_ = false;
  std::atomic<bool> refused_ = false;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> keyed_ = false;
  std::atomic<std::uint64_t> key_ = 0;
  std::atomic<std::uint64_t> address_ = 0;
  std::atomic<std::uint32_t> changes_ = 0;
  std::atomic<std::uint32_t> one_sided_ = 0;
};

}  // namespace weft::tether
