// Receiving PDUs, from a peer that is not trusted.
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "transports/nvme/stream.hpp"

namespace weft::nvme {
namespace {

using pdu::Header;
using pdu::Objection;
using pdu::Type;

// Enough for a digest, a completion, and the next header.
constexpr std::size_t lookahead_bytes = 160;

struct Form {
  std::size_t header_bytes = 0;  ///< 0 if this side never receives the type
  bool has_data = false;
};

Form form_of(Type type, Stream::Side receiver) noexcept {
  const bool from_host = static_cast<unsigned>(type) % 2 == 0;
  if (from_host != (receiver == Stream::Side::target)) return {};
  switch (type) {
    case Type::request:
    case Type::response: return {sizeof(pdu::Greeting)};
    case Type::host_termination:
    case Type::target_termination: return {sizeof(pdu::Termination)};
    case Type::command: return {sizeof(pdu::Capsule), true};
    case Type::completion: return {sizeof(pdu::Answer)};
    case Type::host_data:
    case Type::target_data: return {sizeof(pdu::Transfer), true};
    case Type::ready: return {sizeof(pdu::Transfer)};
  }
  return {};
}

bool is_termination(Type type) noexcept {
  return type == Type::host_termination || type == Type::target_termination;
}

Fault fault_of(Objection objection) noexcept {
  using enum Fault::Kind;
  switch (objection) {
    case Objection::invalid_field: return {malformed, "it has refused a field of a PDU's header"};
    case Objection::out_of_sequence: return {malformed, "it has refused a PDU as out of sequence"};
    case Objection::header_digest: return {corrupted, "it has received a header with a wrong digest"};
    case Objection::out_of_range: return {malformed, "it has refused data as out of range"};
    case Objection::too_much_data: return {malformed, "it has refused a PDU as too large"};
    case Objection::unsupported: return {malformed, "it has refused a parameter as unsupported"};
  }
  return {malformed, "it has ended the connection for an unknown reason"};
}

}  // namespace

// How much of the present data can be had now, in whole granules, with what is buffered.
std::size_t Stream::receivable_in_place() const noexcept {
  const std::size_t rest = data_.size() - received_;
  if (data_.size() < large_bytes || rest == 0) return 0;
  if (granule_ == 1) return rest;
  int waiting = 0;
  ioctl(socket(), FIONREAD, &waiting);
  return std::min(rest, (buffered().size() + waiting) / granule_ * granule_);
}

void Stream::take_data(std::size_t size) noexcept {
  std::copy_n(buffered().begin(), size, data_.begin() + received_);
  begin_ += size;
  received_ += size;
}

bool Stream::fill(bool expect_large) noexcept {
  if (fault_) return false;
  std::span<std::byte> place;
  if (const std::size_t size = receivable_in_place(); size != 0) {
    place = data_.subspan(received_, size).subspan(buffered().size());
    take_data(buffered().size());
  }
  if (begin_ != 0) {
    std::memmove(input_.data(), buffered().data(), buffered().size());
    end_ -= std::exchange(begin_, 0);
  }

  const std::size_t rest = data_.size() - received_;
  std::size_t wanted = input_bytes - end_;
  if (!place.empty() && place.size() < rest) {
    wanted = 0;
  } else if (expect_large) {
    wanted = std::min(wanted, (data_.size() < large_bytes ? rest
                               : place.empty()            ? granule_
                                                          : 0) +
                                  lookahead_bytes);
  }
  std::array pieces{iovec{place.data(), place.size()}, iovec{&input_[end_], wanted}};
  msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  const ssize_t count = place.empty() ? recv(socket(), &input_[end_], wanted, MSG_DONTWAIT)
                                      : recvmsg(socket(), &message, MSG_DONTWAIT);
  if (count <= 0) {
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) lose(count == 0 ? 0 : errno);
    return false;
  }
  const std::size_t in_place = std::min<std::size_t>(count, place.size());
  received_ += in_place;
  end_ += count - in_place;
  return true;
}

Stream::Event Stream::next() noexcept {
  if (fault_) return Event::none;
  return data_.empty() ? next_header() : next_data();
}

bool Stream::admit(const Header& common) noexcept {
  const Form form = form_of(common.type, side_);
  if (form.header_bytes == 0) {
    refuse(Objection::invalid_field,
           "it has sent a PDU of a type that it may not, and may not speak NVMe/TCP");
  } else if (common.header_bytes != form.header_bytes) {
    refuse(Objection::invalid_field, "it has sent a header of the wrong length");
  }
  return !fault_;
}

Stream::Event Stream::next_header() noexcept {
  const std::span bytes = buffered();
  if (bytes.size() < sizeof(Header)) return Event::none;
  const auto common = read_as<Header>(bytes);
  if (!admit(common)) return Event::none;
  const bool digest = (digests_ & Header::header_digest) != 0 && !is_termination(common.type);
  const std::size_t header_end = common.header_bytes + (digest ? 4 : 0);
  if (bytes.size() < header_end) return Event::none;
  header_ = bytes.first(common.header_bytes);
  if (is_termination(common.type)) {
    fault_ = fault_of(header<pdu::Termination>().objection);
    return Event::none;
  }
  if (digest && read_as<std::uint32_t>(bytes.subspan(header_.size())) != digest_of(header_)) {
    refuse(Objection::header_digest, "a header has come with a wrong digest", Fault::Kind::corrupted);
    return Event::none;
  }
  if (common.total_bytes == header_end) {
    begin_ += header_end;
    return Event::header;
  }

  const std::size_t framing = common.data_offset + (has_data_digests() ? 4 : 0);
  if (!form_of(common.type, side_).has_data || common.data_offset < header_end ||
      common.total_bytes <= framing) {
    refuse(Objection::invalid_field, "it has sent a PDU whose lengths do not agree");
    return Event::none;
  }
  if (bytes.size() < common.data_offset) return Event::none;
  begin_ += common.data_offset;
  data_ = {input_.data(), common.total_bytes - framing};
  return Event::header;
}

void Stream::deliver_to(std::byte* place, std::size_t granule) noexcept {
  data_ = {place, data_.size()};
  granule_ = data_.size() % granule == 0 ? granule : 1;
}

Stream::Event Stream::next_data() noexcept {
  const std::size_t rest = data_.size() - received_;
  take_data(rest <= buffered().size() ? rest : buffered().size() / granule_ * granule_);
  if (received_ != data_.size()) return Event::none;
  if (has_data_digests()) {
    if (buffered().size() < 4) return Event::none;
    intact_ = read_as<std::uint32_t>(buffered()) == digest_of(data_);
    begin_ += 4;
  }
  data_ = {};
  received_ = 0;
  return Event::data;
}

}  // namespace weft::nvme
