// Starting requests in their order, and taking their answers.
#include "transports/courier/courier.hpp"

namespace weft::courier {
namespace {

Record record_of(Kind kind, const Operation& request, std::size_t size_bytes) noexcept {
  return {.kind = kind,
          .space = request.space,
          .flags = static_cast<std::uint8_t>(request.flags & Operation::record_flags),
          .size_bytes = static_cast<std::uint32_t>(size_bytes),
          .id = request.id,
          .element = request.element,
          .combine = request.combine,
          .tag = request.tag,
          .data = request.data};
}

}  // namespace

Status Courier::inject_slowly(Peer& peer, const Record& record, const void* bytes) {
  // Credit, room and a way all come with progress.
  for (const bool has_progressed : {false, true}) {
    if (peer.status != WEFT_OK) return peer.status;
    exchange_.open(peer);
    if (peer.outlet && send_in_turn(peer, *peer.outlet, record, bytes)) {
      if (peer.outlet->batches() && !flush(peer)) mark_busy(peer);
      return WEFT_OK;
    }
    if (!has_progressed) progress();
  }
  if (!peer.throttled || !peer.requests.empty() || !has_room_for_requests(1)) return WEFT_ERROR_BUSY;

  Operation& held = make(Verb::send);
  held.space = record.space;
  held.flags = record.flags | Operation::urgent;
  held.peer = &peer;
  held.tag = record.tag;
  held.data = record.data;
  held.buffer.assign(bytes, record.size_bytes);
  held.keep_copy();
  send(held);
  return WEFT_OK;
}

// The first request after a round of progress leaves at once. Those that follow before the next share a
// frame.
void Courier::send(Operation& request) {
  Peer& peer = *request.peer;
  if (peer.status != WEFT_OK) return end(request, peer.status);
  const bool urgent = request.has(Operation::urgent);
  const bool eager = !request.has(Operation::more) && peer.flushed_in != round_;
  move_to(Stage::turn, peer.requests, request);
  if (!peer.outlet) exchange_.open(peer);
  if (peer.outlet) {
    start_requests(peer);
    const bool flushed = !peer.outlet->batches() || ((urgent || eager) && flush(peer));
    if (flushed && peer.requests.empty()) return;
  }
  mark_busy(peer);
}

void Courier::mark_busy(Peer& peer) {
  if (!std::exchange(peer.busy, true)) busy_.push_back(&peer);
}

// Sends what there is room for, and clears `busy` if that is all. False if nothing went.
bool Courier::push(Peer& peer) {
  if (!peer.outlet) exchange_.open(peer);
  if (!peer.outlet) {
    peer.busy = peer.status == WEFT_OK;
    return false;
  }
  bool worked = false;
  for (; !peer.notes.empty(); peer.notes.pop_front(), worked = true) {
    const std::vector<std::byte>& note = peer.notes.front();
    Record record{};
    std::memcpy(&record, note.data(), sizeof record);
    std::byte* const payload = peer.outlet->reserve(record.size_bytes);
    if (payload == nullptr) break;
    std::memcpy(payload, note.data() + sizeof record, record.size_bytes);
    peer.outlet->commit(record);
  }
  worked |= start_requests(peer);
  while (!peer.chores.empty() && do_chore(peer, peer.chores.front())) worked = true;

  const bool has_unflushed = !peer.unflushed.empty();
  const bool flushed = flush(peer);
  // What the caller posts next is the first after this round.
  peer.flushed_in = 0;
  peer.busy = !flushed || !peer.notes.empty() || !peer.requests.empty() || !peer.chores.empty();
  return worked || (flushed && has_unflushed);
}

bool Courier::flush(Peer& peer) {
  const bool flushed = peer.outlet->flush();
  if (peer.frames_out != nullptr && peer.frames_out->route().has_failed()) {
    exchange_.part(peer, WEFT_ERROR_PEER_LOST);
    return false;
  }
  peer.flushed_in = round_;
  while (flushed && !peer.unflushed.empty()) end(peer.unflushed.front(), WEFT_OK);
  return flushed;
}

bool Courier::start_requests(Peer& peer) {
  bool worked = false;
  while (!peer.requests.empty() && start(peer, peer.requests.front())) worked = true;
  return worked;
}

// The peer cancels what is linked to a request that it has refused. But a large transfer can fail after the
// next request has arrived, so that one waits here.
bool Courier::start(Peer& peer, Operation& request) {
  if (request.has(Operation::fenced) && peer.outstanding != 0) return false;
  if (!request.has(Record::linked)) {
    peer.gate = nullptr;
    peer.gate_failed = false;
  } else if (peer.gate != nullptr) {
    return false;
  } else if (peer.gate_failed) {
    end(request, WEFT_ERROR_CANCELLED);
    return true;
  }
  if (!(request.verb == Verb::send ? start_message(peer, request) : start_access(peer, request)))
    return false;
  request.flags |= Operation::started;
  ++peer.outstanding;

  const bool answered =
      request.verb != Verb::send || peer.gate == &request || request.has(Record::wants_answer);
  if (answered) {
    move_to(Stage::answer, peer.waiting, request);
  } else if (peer.outlet->batches()) {
    move_to(Stage::flush, peer.unflushed, request);
  } else {
    end(request, WEFT_OK);
  }
  return true;
}

bool Courier::start_message(Peer& peer, Operation& send) {
  Outlet& outlet = *peer.outlet;
  const std::uint64_t size = send.buffer.size();
  bool whole = size <= outlet.max_payload_bytes && !send.has(Operation::awaits_match);
  if (whole && peer.credit < cost_of(size)) {
    if (!peer.throttled) return false;
    whole = false;
  }
  std::byte* const payload = outlet.reserve(whole ? size : sizeof(Offer));
  if (payload == nullptr) return false;

  if (whole) {
    send.buffer.gather(0, payload, size);
    outlet.commit(record_of(Kind::message, send, size));
    peer.credit -= cost_of(size);
    count(traffic_.sent, outlet.way, size);
  } else {
    const Offer offer = make_offer(peer, send);
    std::memcpy(payload, &offer, sizeof offer);
    outlet.commit(record_of(Kind::offer, send, sizeof offer));
    peer.gate = &send;
  }
  return true;
}

bool Courier::start_access(Peer& peer, Operation& request) {
  Outlet& outlet = *peer.outlet;
  const std::uint64_t size = request.buffer.size();
  const Kind kind = request.verb == Verb::read         ? Kind::read
                    : request.verb == Verb::atomic     ? Kind::atomic
                    : size <= outlet.max_payload_bytes ? Kind::write
                                                       : Kind::write_offer;
  const std::size_t rest = kind == Kind::write         ? size
                           : kind == Kind::atomic      ? request.copy.size()
                           : kind == Kind::write_offer ? sizeof(Offer)
                                                       : 0;
  std::byte* payload = outlet.reserve(sizeof(Access) + rest);
  if (payload == nullptr) return false;
  std::memcpy(payload, &request.access, sizeof(Access));
  payload += sizeof(Access);

  if (kind == Kind::write_offer) {
    const Offer offer = make_offer(peer, request);
    std::memcpy(payload, &offer, sizeof offer);
  } else {
    kind == Kind::write ? request.buffer.gather(0, payload, size)
                        : void(std::copy_n(request.copy.begin(), rest, payload));
    count(traffic_.sent, outlet.way, rest);
  }
  outlet.commit(record_of(kind, request, sizeof(Access) + rest));
  if (kind == Kind::write_offer || (kind == Kind::read && size > least_payload_bytes)) peer.gate = &request;
  return true;
}

void Courier::answer(Peer& peer, std::uint32_t id, Status status) {
  tell(peer, {.kind = Kind::answer, .status = static_cast<std::uint8_t>(status), .id = id});
}

bool Courier::on_answer(Peer& peer, const Record& record, const std::byte* payload) {
  Operation* const operation = find(peer, record.id, Stage::answer);
  if (operation == nullptr || static_cast<std::size_t>(record.way) >= way_count) return false;
  if (record.kind == Kind::answer_offer) {
    if (operation->verb != Verb::read || record.size_bytes != sizeof(Offer)) return false;
    become_sink(*operation, payload);
    return true;
  }
  const bool reads = operation->verb == Verb::read || operation->verb == Verb::atomic;
  if (record.size_bytes != (reads && record.status == WEFT_OK ? operation->buffer.size() : 0)) return false;
  operation->buffer.scatter(0, payload, record.size_bytes);
  count(traffic_.received, way_from(peer), record.size_bytes);
  count(traffic_.sent, record.way, record.data);
  end(*operation, static_cast<Status>(record.status));
  return true;
}

}  // namespace weft::courier
