// The target's side of writes, reads and atomics.
#include "transports/courier/courier.hpp"
#include "transports/program/elements.hpp"

namespace weft::courier {
namespace {

using program::Combine;
using program::Element;

// What must follow the Access for that many bytes of the target. Nothing if the request makes no sense.
std::optional<std::uint64_t> rest_of(const Record& record, std::uint64_t size_bytes) noexcept {
  if (record.kind == Kind::write) return size_bytes;
  if (record.kind == Kind::write_offer) return sizeof(Offer);
  if (record.kind == Kind::read) return 0;
  const auto element = static_cast<Element>(record.element);
  const auto combine = static_cast<Combine>(record.combine);
  if (!program::is_defined(element, combine) || size_bytes > Courier::max_atomic_bytes ||
      size_bytes % program::width_of(element) != 0) {
    return std::nullopt;
  }
  return size_bytes * program::operands_of(combine);
}

}  // namespace

Status Courier::admit(const Record& record, const Access& access, Target*& target, Buffer& bytes) {
  const bool is_atomic = record.kind == Kind::atomic;
  const bool reads = record.kind == Kind::read || (is_atomic && (record.flags & Record::fetches) != 0);
  const bool writes = is_atomic ? static_cast<Combine>(record.combine) != Combine::read : !reads;
  target = host_.find_target(access.key);
  if (target == nullptr) return WEFT_ERROR_NOT_FOUND;
  if (writes && !target->writable) return WEFT_ERROR_READ_ONLY;
  if (reads && !target->readable) return WEFT_ERROR_DENIED;

  std::uint64_t size = 0;
  std::uint64_t extent = 0;
  measure(access.block, access.stride, access.count, size, extent);
  if (access.offset > target->size || extent > target->size - access.offset) return WEFT_ERROR_OUT_OF_RANGE;
  bytes.add({target->base + access.offset, access.block, access.stride, access.count});
  return is_atomic && !bytes.is_flat() ? WEFT_ERROR_INVALID_ARGUMENT : WEFT_OK;
}

bool Courier::on_access(Peer& peer, const Record& record, const std::byte* payload) {
  Access access{};
  if (record.size_bytes < sizeof access) return false;
  std::memcpy(&access, payload, sizeof access);
  payload += sizeof access;
  std::uint64_t size = 0;
  std::uint64_t extent = 0;
  if (!measure(access.block, access.stride, access.count, size, extent) ||
      rest_of(record, size) != record.size_bytes - sizeof access) {
    return false;
  }

  Target* target = nullptr;
  Buffer bytes;
  const bool cancelled = closing_ || ((record.flags & Record::linked) != 0 && peer.request_failed);
  const Status status = cancelled ? WEFT_ERROR_CANCELLED : admit(record, access, target, bytes);
  peer.request_failed = status != WEFT_OK;
  if (status != WEFT_OK) {
    answer(peer, record.id, status);
    return true;
  }

  if (record.kind == Kind::write_offer || (record.kind == Kind::read && size > least_payload_bytes)) {
    Operation& transfer = make(record.kind == Kind::read ? Verb::lend : Verb::accept);
    transfer.flags = record.flags & Record::has_data;
    transfer.peer = &peer;
    transfer.data = record.data;
    transfer.buffer = bytes;
    transfer.target = target;
    transfer.partner = record.id;
    ++target->users;
    if (transfer.verb == Verb::accept) {
      become_sink(transfer, payload);
    } else {
      move_to(Stage::chance, peer.chores, transfer);
      mark_busy(peer);
    }
    return true;
  }

  count(traffic_.received, way_from(peer), record.size_bytes - sizeof access);
  if (record.kind == Kind::write) bytes.scatter(0, payload, size);
  const bool returns = record.kind == Kind::read || (record.flags & Record::fetches) != 0;
  const Record reply{
      .kind = Kind::answer, .size_bytes = returns ? static_cast<std::uint32_t>(size) : 0, .id = record.id};
  if (reply.size_bytes > least_payload_bytes) return false;
  const auto apply = [&](std::byte* previous) {
    const auto element = static_cast<Element>(record.element);
    program::apply_atomically(element, static_cast<Combine>(record.combine), bytes.data(), payload,
                              payload + size, previous, size / program::width_of(element));
  };
  if (record.kind == Kind::atomic && !returns) apply(nullptr);
  tell(peer, reply, [&](std::byte* room) {
    if (returns) record.kind == Kind::atomic ? apply(room) : bytes.gather(0, room, size);
  });
  // A way back may not be open yet, and will most likely be the same.
  count(traffic_.sent, peer.outlet ? peer.outlet->way : way_from(peer), reply.size_bytes);
  host_.on_access(peer, record, size);
  return true;
}

void Courier::end_access(const Operation& transfer) {
  --transfer.target->users;
  if (transfer.status != WEFT_OK || closing_) return;
  host_.on_access(*transfer.peer,
                  {.kind = transfer.verb == Verb::lend ? Kind::read : Kind::write,
                   .flags = static_cast<std::uint8_t>(transfer.flags & Record::has_data),
                   .data = transfer.data},
                  transfer.buffer.size());
}

}  // namespace weft::courier
