// Stands between an NVMe/TCP host and its target, and can read, change and hold back what passes.
#pragma once

#include <list>
#include <mutex>

#include "tests/support/checks.hpp"
#include "transports/nvme/pdu.hpp"
#include "transports/tether/socket.hpp"

namespace weft::test {

/// Blocking, with the tests' patience.
base::Fd dial(const base::Rail& rail);
void send_all(int socket, std::span<const std::byte> bytes);
/// Empty at the end of the stream.
Bytes receive_pdu(int socket);

template <class T>
T& view(Bytes& bytes, std::size_t offset = 0) {
  return *reinterpret_cast<T*>(&bytes.at(offset));
}

class Relay {
 public:
  struct Passing {
    Bytes pdu;
    /// The command that it is, or that it is about.
    nvme::Command command;
    bool on_admin_queue;

    nvme::pdu::Type type() { return view<nvme::pdu::Header>(pdu).type; }
    bool is_io(nvme::pdu::Type wanted, std::uint8_t opcode) {
      return !on_admin_queue && type() == wanted && command.opcode == opcode;
    }
    /// The data of an Identify of that kind, or null.
    template <class T>
    T* identity(std::uint8_t kind) {
      const bool is_it = on_admin_queue && type() == nvme::pdu::Type::target_data &&
                         command.opcode == nvme::admin::identify && command.dword10 == kind;
      return is_it ? &view<T>(pdu, view<nvme::pdu::Header>(pdu).data_offset) : nullptr;
    }
  };
  /// One runs at a time.
  using Hook = std::function<void(Passing&)>;

  explicit Relay(base::Rail target);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  std::string address() const { return tether::Address::of(listener_.get()).rail().address; }
  void set_hook(Hook hook);
  /// Until it is undone nothing passes, not even the end of a connection. What was held back passes then.
  void hold(bool held) { held_ = held; }
  /// Ends the present connections.
  void cut();
  std::size_t connections() const { return connections_; }

 private:
  struct Pair {
    base::Fd host, target;
    std::map<std::uint16_t, nvme::Command> commands{};
    bool is_admin = true;
    std::array<std::jthread, 2> threads{};
  };

  void accept_all();
  void pass(Pair& pair, int from, int to);

  const base::Rail target_;
  const base::Fd listener_ = tether::Address(tether::ip_rail("127.0.0.1", 0)).listen();
  std::mutex mutex_;
  Hook hook_;
  std::atomic<bool> held_ = false;
  std::atomic<std::size_t> connections_ = 0;
  std::list<Pair> pairs_;
  std::jthread acceptor_;
};

}  // namespace weft::test
