// What serving a request asks of memory that has further copies. transports/mirror/ has the answers.
#pragma once

#include <chrono>
#include <memory>

#include "transports/program/medium.hpp"
#include "transports/program/wire.hpp"

namespace weft::program {

/// For how long after it has sent a request that was answered a holder may read a mirror one-sided.
inline constexpr std::chrono::milliseconds vouching_time{10};
/// For how long a primary knows that it has run a record. A holder repeats none after half of that.
inline constexpr std::chrono::minutes receipt_lifetime{10};

/// How far the followers have confirmed a primary's log.
struct Confirmed {
  std::uint64_t mark = 0;
  bool final = false;  ///< it will never rise
};

/// What a reply waits for. A default one waits for nothing.
struct Clearance {
  std::shared_ptr<const Confirmed> confirmed{};
  std::uint64_t mark = 0;

  bool is_pending() const noexcept { return confirmed && confirmed->mark < mark && !confirmed->final; }

  /// Once it is not pending: what to send of the reply, which it may change.
  std::span<std::byte> release(std::span<std::byte> reply) const noexcept {
    if (!confirmed || confirmed->mark >= mark) return reply;
    std::memset(reply.data() + offsetof(wire::Header, count), 0, sizeof wire::Header::count);
    return reply.first(sizeof(wire::Header));
  }
};

/// It learns of each write as its memory's Coherence. For the server's thread.
class Primary {
 public:
  virtual bool is_serving() const noexcept = 0;

  /// The answer that the record has had, with what that adds. Empty if it is new.
  virtual Range recall(const wire::Once& once) const noexcept = 0;
  virtual bool can_remember() noexcept = 0;
  virtual void remember(const wire::Once& once, Range answer) noexcept = 0;

  /// Ends a request, whose writes reach each follower all together or not at all.
  virtual Clearance commit() noexcept = 0;

 protected:
  ~Primary() = default;
};

}  // namespace weft::program
