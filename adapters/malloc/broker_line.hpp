// The way to the `weft run` that started the program.
#pragma once

#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <string_view>

#include "allocator/run_protocol.hpp"
#include "base/fd.hpp"

namespace weft::adapter {

/// A socket's calls set errno and are points of cancellation, and an allocator's may do neither.
class Unseen {
 public:
  Unseen() noexcept { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state_); }
  Unseen(const Unseen&) = delete;
  Unseen& operator=(const Unseen&) = delete;
  ~Unseen() {
    ::pthread_setcancelstate(state_, nullptr);
    errno = errno_;
  }

 private:
  int errno_ = errno;
  int state_ = 0;
};

class BrokerLine {
 public:
  static constexpr std::size_t max_name_bytes = sizeof(sockaddr_un::sun_path) - 1;

  struct Answer {
    allocator::run::Reply reply{};
    base::Fd file{};
    base::Fd connection{};
    bool came = false;  ///< if not, errno says why

    bool agrees() const noexcept { return came && reply.status == 0; }
    /// Of one that does not agree.
    const char* reason() const noexcept;
  };

  /// Trusts the socket only if `user` listens on it.
  BrokerLine(uid_t user, std::string_view socket, std::string_view secret) noexcept;

  /// Returns the connection on which the answer comes. Sets errno if there is none.
  base::Fd send(allocator::run::Request request, const base::Fd& file = {}) const noexcept;
  Answer ask(const allocator::run::Request& request, const base::Fd& file = {}) const noexcept;

  /// In a forked child, which is another client.
  void renew_image() noexcept;

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t address_bytes_;
  uid_t user_;
  allocator::run::Secret secret_{};
  std::uint64_t image_ = 0;
};

}  // namespace weft::adapter
