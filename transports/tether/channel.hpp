// Whole messages, each with perhaps a file descriptor, over a non-blocking socket.
#pragma once

#include <deque>
#include <optional>

#include "base/fd.hpp"
#include "transports/tether/message.hpp"

namespace weft::tether {

struct Parcel {
  Message message{};
  base::Fd fd{};
};

class Channel {
 public:
  explicit Channel(base::Fd socket) noexcept : socket_(std::move(socket)) {}

  int socket() const noexcept { return socket_.get(); }

  /// Sends what it can now, and keeps the rest for `flush`.
  void send(const Message& message, base::Fd fd = {});
  void flush() noexcept;
  bool has_unsent() const noexcept { return !unsent_.empty(); }

  /// The next message, if all of it has come.
  std::optional<Parcel> receive() noexcept;

  /// 0 while it works, else an errno: ECONNRESET for the end of the stream, EPROTO for another version.
  int failure() const noexcept { return failure_; }

 private:
  void note_failure(int number) noexcept;

  base::Fd socket_;
  std::deque<Parcel> unsent_;
  std::size_t sent_bytes_ = 0;  // of the first
  Parcel incoming_;
  std::size_t received_bytes_ = 0;
  int failure_ = 0;
};

}  // namespace weft::tether
