// One record on a Unix socket, with perhaps a file descriptor. It needs nothing but the C library.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/fd.hpp"

namespace weft::base {

/// False, with errno set, if it has not gone.
template <class Record>
bool send_record(const Fd& socket, const Record& record, const Fd& file = {}) noexcept {
  iovec bytes{const_cast<Record*>(&record), sizeof record};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &bytes, .msg_iovlen = 1};
  if (const int fd = file.get(); fd >= 0) {
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
    cmsghdr* const rights = CMSG_FIRSTHDR(&message);
    *rights = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket.get(), &message, MSG_NOSIGNAL)) >= 0;
}

/// False, with errno set, unless a record of exactly that size has come.
template <class Record>
bool receive_record(const Fd& socket, Record& record, Fd& file) noexcept {
  iovec bytes{&record, sizeof record};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  // Its length admits one descriptor, although the padding would hold two.
  msghdr message{
      .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t size = TEMP_FAILURE_RETRY(::recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC | MSG_TRUNC));
  if (const cmsghdr* const rights = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    file = Fd(fd);
  }
  if (size >= 0) errno = ECONNRESET;
  return size == sizeof record;
}

}  // namespace weft::base
