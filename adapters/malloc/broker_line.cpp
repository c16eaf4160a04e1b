#include "adapters/malloc/broker_line.hpp"

#include <cstddef>
#include <ctime>

#include "base/parcel.hpp"

namespace weft::adapter {

const char* BrokerLine::Answer::reason() const noexcept {
  return came && reply.status != 0 ? reply.sentence.data() : ::strerrordesc_np(errno);
}

BrokerLine::BrokerLine(uid_t user, std::string_view socket, std::string_view secret) noexcept
    : address_bytes_(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + socket.size())),
      user_(user) {
  std::memcpy(address_.sun_path + 1, socket.data(), socket.size());
  std::memcpy(secret_.data(), secret.data(), secret_.size());
  renew_image();
}

// It needs only to differ between the images of one process.
void BrokerLine::renew_image() noexcept {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  image_ = static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

base::Fd BrokerLine::send(allocator::run::Request request, const base::Fd& file) const noexcept {
  base::Fd connection(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const auto* address = reinterpret_cast<const sockaddr*>(&address_);
  if (!connection || TEMP_FAILURE_RETRY(::connect(connection.get(), address, address_bytes_)) != 0) return {};
  // Once `weft run` is gone anyone can take the socket's name, and would then share the program's heap.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != user_) {
    errno = EACCES;
    return {};
  }
  request.secret = secret_;
  request.image = image_;
  if (!base::send_record(connection, request, file)) return {};
  return connection;
}

BrokerLine::Answer BrokerLine::ask(const allocator::run::Request& request,
                                   const base::Fd& file) const noexcept {
  Answer answer{.connection = send(request, file)};
  answer.came = answer.connection && base::receive_record(answer.connection, answer.reply, answer.file);
  answer.reply.sentence.back() = '\0';
  // The kernel drops a descriptor that the receiver has no room for.
  if (answer.came) errno = EMFILE;
  return answer;
}

}  // namespace weft::adapter
