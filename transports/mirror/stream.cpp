#include "transports/mirror/stream.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace weft::mirror {
namespace {

constexpr std::size_t min_buffer_bytes = 4096;

}  // namespace

Stream::Stream(base::Fd socket, int epoll, void* owner) noexcept : socket_(std::move(socket)) {
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.ptr = owner}};
  broken_ = epoll_ctl(epoll, EPOLL_CTL_ADD, socket_.get(), &event) != 0;
}

void Stream::flush() noexcept {
  while (sent_ < out_.size() && !broken_) {
    const ssize_t count = send(socket_.get(), out_.data() + sent_, out_.size() - sent_, MSG_NOSIGNAL);
    if (count < 0) {
      broken_ = errno != EAGAIN;
      break;
    }
    sent_ += static_cast<std::size_t>(count);
  }
  if (2 * sent_ < out_.size()) return;
  out_.erase(out_.begin(), out_.begin() + static_cast<std::ptrdiff_t>(std::exchange(sent_, 0)));
}

bool Stream::receive(std::size_t wanted) {
  if (broken_) return false;
  wanted = std::max(wanted, end_ - begin_ + min_buffer_bytes);
  if (begin_ == end_ || in_.size() - begin_ < wanted) {
    if (begin_ != end_) std::memmove(in_.data(), in_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    in_.resize(std::max(in_.size(), wanted));
  }
  const ssize_t count = recv(socket_.get(), in_.data() + end_, in_.size() - end_, 0);
  broken_ = count == 0 || (count < 0 && errno != EAGAIN);
  end_ += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  return count > 0;
}

}  // namespace weft::mirror
