#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdio>
#include <cstring>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "bench/entrants/entrants.hpp"
#include "bench/entrants/loops.hpp"
#include "bench/entrants/repeat.hpp"
#include "bench/harness/patience.hpp"

namespace weft::bench {
namespace {

base::Fd make_socket() {
  base::Fd made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!made || setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0) {
    base::fail_system("make a TCP socket");
  }
  return made;
}

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<std::uint16_t>(port)),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/// Returns what one call moved.
std::size_t moved(ssize_t result) {
  if (result > 0) return result;
  if (result == 0) base::fail(Errc::peer_lost, "the other end of the plain socket has closed it");
  if (errno != EAGAIN) base::fail_system("use the plain socket");
  return 0;
}

void send_all(int socket, std::span<const std::byte> head, std::span<const std::byte> body = {}) {
  for (Patience patience; !head.empty() || !body.empty(); patience.spend()) {
    iovec parts[] = {{const_cast<std::byte*>(head.data()), head.size()},
                     {const_cast<std::byte*>(body.data()), body.size()}};
    const msghdr message{.msg_iov = parts, .msg_iovlen = 2};
    const std::size_t sent = moved(sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
    const std::size_t of_head = std::min(sent, head.size());
    head = head.subspan(of_head);
    body = body.subspan(sent - of_head);
  }
}

std::size_t receive_some(int socket, std::span<std::byte> room) {
  return moved(recv(socket, room.data(), room.size(), MSG_DONTWAIT));
}

void receive_all(int socket, std::span<std::byte> room) {
  for (Patience patience; !room.empty(); patience.spend()) room = room.subspan(receive_some(socket, room));
}

/// Carries out the request of which `inbox` holds the first `received` bytes. The ends are one program, so
/// the request is a Work as it lies in memory, followed by a put's bytes.
void answer(int socket, std::span<std::byte> inbox, std::size_t received, std::span<std::byte> region) {
  Work work{};
  std::memcpy(&work, inbox.data(), sizeof work);
  const Shape& shape = work.shape;
  const auto payload = inbox.subspan(sizeof work);
  const std::size_t early = received - sizeof work;
  if (shape.extent() > region.size() || shape.size() > payload.size() || early > shape.size()) {
    base::fail(Errc::out_of_range, "a request on the plain socket does not fit the region");
  }

  if (work.kind == Work::Kind::get) return send_all(socket, region.first(shape.size()));
  std::uint64_t reply = 0;
  if (work.kind == Work::Kind::chase) {
    reply = chase(region.data(), 0, shape.count);
  } else if (shape.count == 1) {
    std::memcpy(region.data(), payload.data(), early);
    receive_all(socket, region.first(shape.size()).subspan(early));
  } else {
    receive_all(socket, payload.first(shape.size()).subspan(early));
    loops_for(shape).scatter(region.data(), payload.data());
  }
  send_all(socket, std::as_bytes(std::span(&reply, 1)));
}

struct Peer {
  std::unique_ptr<Server> target;
  base::Fd socket;
};

Peer connect_to_target(const Testbed& testbed) {
  Peer peer{testbed.start_target("socket"), make_socket()};
  const sockaddr_in address = loopback(std::stoi(peer.target->ready()));
  if (connect(peer.socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    base::fail_system("connect to the plain socket's target");
  }
  return peer;
}

}  // namespace

void serve_socket(std::span<std::byte> region) {
  const base::Fd listener = make_socket();
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* name = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener.get(), name, size) != 0 || listen(listener.get(), 1) != 0 ||
      getsockname(listener.get(), name, &size) != 0) {
    base::fail_system("listen on loopback");
  }
  fmt::print("ready {}\n", ntohs(address.sin_port));
  std::fflush(stdout);

  const base::Fd client(accept(listener.get(), nullptr, nullptr));
  const Pages inbox(region.size());
  // The header and a small payload come in one call; most of a large one goes straight to the region.
  const auto first_part = inbox.bytes().first(16_KiB);
  for (std::size_t received = 0; interruption() == 0;) {
    received += receive_some(client.get(), first_part.subspan(received));
    if (received >= sizeof(Work)) answer(client.get(), inbox.bytes(), std::exchange(received, 0), region);
  }
}

Entrant plain_socket() {
  return [](Testbed& testbed, const Work& work) {
    const Peer& peer = testbed.once("socket", [&] { return connect_to_target(testbed); });
    const auto buffer = testbed.memory().buffer;
    const auto exchange = [work, buffer, socket = peer.socket.get()] {
      const auto request = std::as_bytes(std::span(&work, 1));
      if (work.kind == Work::Kind::put) {
        std::array<std::byte, sizeof(std::uint64_t)> reply;
        send_all(socket, request, buffer.first(work.shape.size()));
        receive_all(socket, reply);
      } else {
        send_all(socket, request);
        receive_all(socket, buffer.first(work.shape.block));
      }
    };
    return std::vector<Entry>{
        {work, "a TCP socket on loopback", "one polled round trip", repeat(exchange), peer.target.get()}};
  };
}

Entrant plain_stream() {
  return [](Testbed& testbed, const Work& work) {
    std::vector<Entry> entries = plain_socket()(testbed, {work.kind, {work.shape.size()}});
    entries.front().method = "one polled stream of all the blocks";
    return entries;
  };
}

}  // namespace weft::bench
