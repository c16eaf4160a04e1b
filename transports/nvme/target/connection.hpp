// One connection to the embedded target, and the commands that are under way on it.
#pragma once

#include "transports/link/stack.hpp"
#include "transports/nvme/ring.hpp"
#include "transports/nvme/stream.hpp"
#include "transports/nvme/target/disk.hpp"
#include "transports/nvme/target/session.hpp"

namespace weft::nvme::target {

/// A command holds a slot until its answer has been sent, so a host that does not read takes bounded memory.
class Connection {
 public:
  Connection(base::Fd socket, Directory& directory, Disk& disk);

  /// -1 once it is closed.
  int socket() const noexcept { return stream_ ? stream_->socket() : -1; }
  const Session& session() const noexcept { return session_; }
  const Fault& fault() const noexcept { return stream_->fault(); }
  bool has_unsent() const noexcept { return stream_->sent() != stream_->queued(); }

  /// Reads once, and starts what has come. False if nothing has.
  bool receive();
  /// Sends what the socket has room for.
  void send() noexcept;
  /// Returns the job's connection, which may then have more to send.
  static Connection& finish(Disk::Job& job) noexcept;

  /// It must last until it `is_drained`.
  void close() noexcept;
  bool is_drained() const noexcept { return jobs_ == 0; }

 private:
  struct Slot : Disk::Job {
    Command command;
    std::span<std::byte> bytes;  ///< its data: in the volume's memory if it can be, else in its own buffer
    bool wants_data = false;     ///< from the host, by PDUs of their own
    bool asked = false;
    std::size_t received = 0;
    Completion completion;
    std::uint64_t mark = 0;  ///< what the stream has sent when the answer is out
  };

  // connection.cpp
  void on_header();
  void greet(const pdu::Greeting& greeting);
  void on_command(const Command& command);
  void on_data_header(const pdu::Transfer& transfer) noexcept;
  void on_data();
  void deliver_to(Slot& slot) noexcept;
  void execute(Slot& slot);
  void answer(Slot& slot, Completion completion) noexcept;
  void send_next(Slot& slot) noexcept;
  std::size_t index_of(const Slot& slot) const noexcept { return &slot - slots_.data(); }

  // io.cpp
  bool is_io(const Command& command) const noexcept {
    return session_.io_subsystem() != nullptr && command.opcode != fabrics::opcode;
  }
  Code admit_io(Slot& slot) const noexcept;
  void execute_io(Slot& slot);

  Disk& disk_;
  Session session_;
  std::optional<Stream> stream_;
  const mapped::Mapping buffers_;
  bool greeted_ = false;
  std::uint16_t head_ = 0;
  std::size_t jobs_ = 0;
  std::size_t large_writes_ = 0;
  Slot* arriving_ = nullptr;
  Ring unsent_;
  Ring leaving_;
  link::Stack<Slot, max_entries> idle_;
  std::array<Slot, max_entries> slots_;
};

}  // namespace weft::nvme::target
