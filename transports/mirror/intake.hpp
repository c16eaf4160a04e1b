// A follower's end of the connection from its primary.
#pragma once

#include "transports/mirror/receipts.hpp"
#include "transports/mirror/stream.hpp"
#include "transports/program/executor.hpp"

namespace weft::mirror {

class Intake {
 public:
  Intake(Stream stream, const program::Memory& memory, Receipts& receipts) noexcept
      : stream_(std::move(stream)), memory_(memory), receipts_(receipts) {}

  /// Applies the frames that have come, and confirms them. False if there were none.
  bool advance();
  bool is_broken() const noexcept { return malformed_ || stream_.is_broken(); }
  /// Until then its primary may be serving.
  Clock::time_point promised_until() const noexcept { return promised_until_; }

 private:
  /// The unread bytes that the next frame needs.
  std::size_t apply_frames(Mark& last);
  bool apply(program::Range entries);

  Stream stream_;
  const program::Memory& memory_;
  Receipts& receipts_;
  bool malformed_ = false;
  Clock::time_point promised_until_{};
};

}  // namespace weft::mirror
