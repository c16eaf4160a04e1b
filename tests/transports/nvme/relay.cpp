#include "tests/transports/nvme/relay.hpp"

#include <fcntl.h>
#include <poll.h>

namespace weft::test {
namespace {

using nvme::pdu::Type;

base::Fd blocking(base::Fd socket) {
  ::fcntl(socket.get(), F_SETFL, 0);
  const timeval time{std::chrono::floor<std::chrono::seconds>(patience).count(), 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time);
  return socket;
}

bool receive_all(int socket, std::span<std::byte> room) {
  while (!room.empty()) {
    const ssize_t count = ::recv(socket, room.data(), room.size(), 0);
    // The end of an io_uring interrupts the thread that made it.
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    room = room.subspan(std::max<ssize_t>(count, 0));
  }
  return true;
}

}  // namespace

base::Fd dial(const base::Rail& rail) { return blocking(tether::Address(rail).dial()); }

void send_all(int socket, std::span<const std::byte> bytes) {
  ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

Bytes receive_pdu(int socket) {
  Bytes pdu(sizeof(nvme::pdu::Header));
  if (!receive_all(socket, pdu)) return {};
  pdu.resize(view<nvme::pdu::Header>(pdu).total_bytes);
  return receive_all(socket, std::span(pdu).subspan(sizeof(nvme::pdu::Header))) ? pdu : Bytes();
}

Relay::Relay(base::Rail target)
    : target_(std::move(target)), acceptor_([this](const std::stop_token& stop) {
        for (pollfd waiting{listener_.get(), POLLIN}; !stop.stop_requested(); accept_all())
          ::poll(&waiting, 1, 20);
      }) {}

Relay::~Relay() {
  acceptor_ = {};
  cut();
  hold(false);
}

void Relay::set_hook(Hook hook) {
  const std::scoped_lock lock(mutex_);
  hook_ = std::move(hook);
}

void Relay::cut() {
  const std::scoped_lock lock(mutex_);
  for (const Pair& pair : pairs_) {
    ::shutdown(pair.host.get(), SHUT_RDWR);
    ::shutdown(pair.target.get(), SHUT_RDWR);
  }
}

void Relay::accept_all() {
  while (base::Fd host = tether::accept_from(listener_.get())) {
    const std::scoped_lock lock(mutex_);
    Pair& pair = pairs_.emplace_back(Pair{blocking(std::move(host)), dial(target_)});
    pair.threads = {std::jthread([&] { pass(pair, pair.host.get(), pair.target.get()); }),
                    std::jthread([&] { pass(pair, pair.target.get(), pair.host.get()); })};
    ++connections_;
  }
}

void Relay::pass(Pair& pair, int from, int to) {
  while (true) {
    Passing passing{receive_pdu(from)};
    EXPECT_TRUE(eventually([this] { return !held_; }));
    if (passing.pdu.empty()) break;
    {
      const std::scoped_lock lock(mutex_);
      if (passing.type() == Type::command) {
        passing.command = view<nvme::pdu::Capsule>(passing.pdu).command;
        pair.commands[passing.command.id] = passing.command;
        if (passing.command.opcode == nvme::fabrics::opcode &&
            passing.command.space == nvme::fabrics::connect)
          pair.is_admin = passing.command.dword10 == 0;
      } else if (passing.type() == Type::completion) {
        passing.command = pair.commands[view<nvme::pdu::Answer>(passing.pdu).completion.id];
      } else if (passing.type() > Type::completion) {
        passing.command = pair.commands[view<nvme::pdu::Transfer>(passing.pdu).command];
      }
      passing.on_admin_queue = pair.is_admin;
      if (hook_) hook_(passing);
    }
    send_all(to, passing.pdu);
  }
  ::shutdown(to, SHUT_WR);
}

}  // namespace weft::test
