// One NVMe/TCP connection as PDUs, for the host and the target alike.
#pragma once

#include <sys/uio.h>

#include "base/fd.hpp"
#include "transports/mapped/mapping.hpp"
#include "transports/nvme/fault.hpp"
#include "transports/nvme/pdu.hpp"

namespace weft::nvme {

/// Never waits or allocates. Many PDUs share a system call, and data is sent from where it lies.
class Stream {
 public:
  enum class Side { host, target };
  enum class Event { none, header, data };

  /// Less data is cheaper to copy out of a shared read than to read by itself.
  static constexpr std::size_t large_bytes = std::size_t{32} << 10;

  /// Throws weft::Error.
  Stream(base::Fd socket, Side side);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  /// Throws Errc::unsupported if this process cannot compute digests.
  static void prepare_digests();
  /// For the PDUs that follow, from the peer's greeting.
  void agree(const pdu::Greeting& greeting) noexcept;
  bool has_data_digests() const noexcept { return (digests_ & pdu::Header::data_digest) != 0; }

  int socket() const noexcept { return socket_.get(); }
  /// Once there is one, the other calls do nothing.
  const Fault& fault() const noexcept { return fault_; }
  /// Ends the connection, and tells the peer why if that can be done at once.
  void refuse(pdu::Objection objection, const char* what, Fault::Kind kind = Fault::Kind::malformed) noexcept;

  /// For two more PDUs.
  bool has_room() const noexcept;
  /// Fills in the lengths and the digests. `data` must stay as it is until it is sent.
  template <class Pdu>
  void send(const Pdu& unit, std::span<const std::byte> data = {}) noexcept {
    append(bytes_of(unit), data);
  }
  /// One system call. False if it has sent nothing.
  bool flush() noexcept;
  /// Totals of bytes.
  std::uint64_t queued() const noexcept { return queued_; }
  std::uint64_t sent() const noexcept { return sent_; }

  /// One read. If large data may come next it takes little more than a header, so that the data can go
  /// straight to its place. False if nothing has come.
  bool fill(bool expect_large) noexcept;
  /// What `fill` has completed. After a header with data, the caller refuses or says where the data goes.
  Event next() noexcept;
  /// Both are of the latest header, which has the right size for its type.
  template <class Pdu = pdu::Header>
  Pdu header() const noexcept {
    return read_as<Pdu>(header_);
  }
  std::size_t data_bytes() const noexcept { return data_.size(); }
  /// Whatever becomes of the connection, the place gets only whole granules.
  void deliver_to(std::byte* place, std::size_t granule = 1) noexcept;
  /// After Event::data: whether its digest, if any, is right.
  bool data_is_intact() const noexcept { return intact_; }

 private:
  static constexpr std::size_t max_pieces = 512;
  static constexpr std::size_t header_room_bytes = std::size_t{32} << 10;
  static constexpr std::size_t input_bytes = std::size_t{256} << 10;

  // stream.cpp
  void lose(int number) noexcept;
  void append(std::span<const std::byte> header, std::span<const std::byte> data) noexcept;
  void add_piece(std::span<const std::byte> bytes) noexcept;
  std::byte* take_header_room(std::size_t size) noexcept;
  static std::uint32_t digest_of(std::span<const std::byte> bytes) noexcept;

  // stream_input.cpp
  std::span<const std::byte> buffered() const noexcept { return input_.subspan(begin_, end_ - begin_); }
  std::size_t receivable_in_place() const noexcept;
  void take_data(std::size_t size) noexcept;
  bool admit(const pdu::Header& common) noexcept;
  Event next_header() noexcept;
  Event next_data() noexcept;

  base::Fd socket_;
  const Side side_;
  const mapped::Mapping memory_;
  Fault fault_;
  std::uint8_t digests_ = 0;
  std::size_t alignment_ = 4;

  std::size_t header_room_used_ = 0;
  std::size_t first_piece_ = 0;
  std::size_t piece_count_ = 0;
  std::uint64_t queued_ = 0;
  std::uint64_t sent_ = 0;

  const std::span<std::byte> input_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::span<const std::byte> header_;
  std::span<std::byte> data_;  // not empty from a header until its data is whole
  std::size_t received_ = 0;
  std::size_t granule_ = 1;
  bool intact_ = true;

  std::array<iovec, max_pieces> pieces_{};
};

}  // namespace weft::nvme
