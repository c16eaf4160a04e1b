#include "transports/tether/channel.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace weft::tether {
namespace {

// The rest of one message, and room for one descriptor. Never reading past a message keeps each
// descriptor with its own.
struct Envelope {
  Envelope(Message& message, std::size_t done) noexcept
      : bytes{reinterpret_cast<char*>(&message) + done, sizeof message - done} {}

  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  // Its length admits one descriptor, although the padding would hold two.
  msghdr header{
      .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof(int))};
};

}  // namespace

void Channel::note_failure(int number) noexcept {
  if (number != EAGAIN && number != EINTR && failure_ == 0) failure_ = number;
}

void Channel::send(const Message& message, base::Fd fd) {
  unsent_.push_back({message, std::move(fd)});
  flush();
}

void Channel::flush() noexcept {
  while (!unsent_.empty()) {
    Parcel& parcel = unsent_.front();
    Envelope envelope(parcel.message, sent_bytes_);
    if (const int fd = parcel.fd.get(); fd >= 0) {
      cmsghdr* const control = CMSG_FIRSTHDR(&envelope.header);
      *control = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
      std::memcpy(CMSG_DATA(control), &fd, sizeof fd);
    } else {
      envelope.header.msg_controllen = 0;
    }

    const ssize_t sent = sendmsg(socket(), &envelope.header, MSG_NOSIGNAL);
    if (sent < 0) return note_failure(errno);
    parcel.fd.reset();
    sent_bytes_ = (sent_bytes_ + static_cast<std::size_t>(sent)) % sizeof(Message);
    if (sent_bytes_ == 0) unsent_.pop_front();
  }
}

std::optional<Parcel> Channel::receive() noexcept {
  while (received_bytes_ < sizeof(Message)) {
    Envelope envelope(incoming_.message, received_bytes_);
    const ssize_t received = recvmsg(socket(), &envelope.header, MSG_CMSG_CLOEXEC);
    if (received <= 0) {
      note_failure(received == 0 ? ECONNRESET : errno);
      return std::nullopt;
    }
    if (const cmsghdr* control = CMSG_FIRSTHDR(&envelope.header);
        control != nullptr && control->cmsg_type == SCM_RIGHTS &&
        control->cmsg_len == CMSG_LEN(sizeof(int))) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(control), sizeof fd);
      incoming_.fd = base::Fd(fd);
    }
    received_bytes_ += static_cast<std::size_t>(received);
  }
  if (incoming_.message.version != Message::current_version) {
    note_failure(EPROTO);
    return std::nullopt;
  }
  received_bytes_ = 0;
  return std::move(incoming_);
}

}  // namespace weft::tether
