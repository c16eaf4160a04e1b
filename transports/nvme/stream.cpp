// Setting a stream up, ending it, and sending.
#include "transports/nvme/stream.hpp"

#include <isa-l/crc.h>
#include <sys/socket.h>

#include "base/shared_library.hpp"

namespace weft::nvme {
namespace {

using pdu::Header;

// A header, its digest, padding, and the data's digest.
constexpr std::size_t max_framing_bytes = 256;

struct Isal : base::SharedLibrary {
  Isal() : SharedLibrary("libisal.so.2", "libisal2", Errc::unsupported) {}

  WEFT_IMPORT(crc32_iscsi);
};

const Isal& isal() {
  static const Isal loaded;
  return loaded;
}

}  // namespace

Stream::Stream(base::Fd socket, Side side)
    : socket_(std::move(socket)),
      side_(side),
      memory_(mapped::Mapping::anonymous(header_room_bytes + input_bytes)),
      input_(memory_.bytes().subspan(header_room_bytes)) {}

// Closing would leave the connection to a forked child. A host also resets it, so that its kernel drops the
// writes that it has not delivered.
Stream::~Stream() {
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  if (side_ == Side::target || connect(socket(), &nowhere, sizeof nowhere) != 0)
    shutdown(socket(), SHUT_RDWR);
}

void Stream::prepare_digests() { isal(); }

std::uint32_t Stream::digest_of(std::span<const std::byte> bytes) noexcept {
  auto* const first = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return ~isal().crc32_iscsi(first, static_cast<int>(bytes.size()), ~0U);
}

void Stream::agree(const pdu::Greeting& greeting) noexcept {
  if (greeting.version != 0) return refuse(pdu::Objection::unsupported, "its PDUs are of an unknown version");
  if (greeting.alignment >= pdu::max_alignment_dwords)
    return refuse(pdu::Objection::invalid_field, "it asks for an alignment beyond 128 bytes");
  digests_ = greeting.digests & (Header::header_digest | Header::data_digest);
  alignment_ = (greeting.alignment + 1) * std::size_t{4};
}

void Stream::lose(int number) noexcept {
  const bool by_peer = number == 0 || number == ECONNRESET || number == EPIPE || number == ECONNREFUSED;
  fault_ = {by_peer ? Fault::Kind::closed : Fault::Kind::broken, "it has closed the connection", number};
}

void Stream::refuse(pdu::Objection objection, const char* what, Fault::Kind kind) noexcept {
  if (fault_) return;
  if (sent_ == queued_) {
    digests_ = 0;
    const auto type = side_ == Side::host ? pdu::Type::host_termination : pdu::Type::target_termination;
    send(pdu::Termination{{type}, objection});
    flush();
  }
  fault_ = {kind, what};
}

bool Stream::has_room() const noexcept {
  return piece_count_ + 6 <= max_pieces && header_room_used_ + 2 * max_framing_bytes <= header_room_bytes;
}

void Stream::add_piece(std::span<const std::byte> bytes) noexcept {
  queued_ += bytes.size();
  if (piece_count_ != 0) {
    iovec& last = pieces_[piece_count_ - 1];
    if (static_cast<const std::byte*>(last.iov_base) + last.iov_len == bytes.data()) {
      last.iov_len += bytes.size();
      return;
    }
  }
  pieces_[piece_count_++] = {const_cast<std::byte*>(bytes.data()), bytes.size()};
}

std::byte* Stream::take_header_room(std::size_t size) noexcept {
  std::byte* const room = memory_.data() + std::exchange(header_room_used_, header_room_used_ + size);
  add_piece({room, size});
  return room;
}

void Stream::append(std::span<const std::byte> header, std::span<const std::byte> data) noexcept {
  auto common = read_as<Header>(header);
  const bool header_digest = (digests_ & Header::header_digest) != 0;
  const bool data_digest = has_data_digests() && !data.empty();
  std::size_t front = header.size() + (header_digest ? 4 : 0);
  if (!data.empty()) front = (front + alignment_ - 1) / alignment_ * alignment_;
  common.flags |= (header_digest ? Header::header_digest : 0) | (data_digest ? Header::data_digest : 0);
  common.header_bytes = static_cast<std::uint8_t>(header.size());
  common.data_offset = static_cast<std::uint8_t>(data.empty() ? 0 : front);
  common.total_bytes = static_cast<std::uint32_t>(front + data.size() + (data_digest ? 4 : 0));

  std::byte* const room = take_header_room(front);
  std::fill(std::copy(header.begin(), header.end(), room), room + front, std::byte{0});
  std::memcpy(room, &common, sizeof common);
  const auto store_digest = [](std::byte* place, std::span<const std::byte> bytes) {
    const std::uint32_t digest = digest_of(bytes);
    std::memcpy(place, &digest, sizeof digest);
  };
  if (header_digest) store_digest(room + header.size(), {room, header.size()});
  if (!data.empty()) add_piece(data);
  if (data_digest) store_digest(take_header_room(4), data);
}

bool Stream::flush() noexcept {
  if (sent_ == queued_ || fault_) return false;
  const msghdr message{.msg_iov = &pieces_[first_piece_], .msg_iovlen = piece_count_ - first_piece_};
  const ssize_t count = sendmsg(socket(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0) {
    if (errno != EAGAIN && errno != EINTR) lose(errno);
    return false;
  }
  sent_ += count;
  if (sent_ == queued_) {
    header_room_used_ = first_piece_ = piece_count_ = 0;
    return true;
  }
  std::size_t left = count;
  for (; left >= pieces_[first_piece_].iov_len; ++first_piece_) left -= pieces_[first_piece_].iov_len;
  iovec& partial = pieces_[first_piece_];
  partial = {static_cast<std::byte*>(partial.iov_base) + left, partial.iov_len - left};
  return true;
}

}  // namespace weft::nvme
