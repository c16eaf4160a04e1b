// Large transfers. The source offers its bytes, and the sink takes them by the best way that it has.
#include "transports/courier/courier.hpp"

namespace weft::courier {
namespace {

// Below this, asking the source to copy half costs more than it saves.
constexpr std::uint64_t min_helped_bytes = 32 << 10;
// Small enough that both ends of a ring copy at the same time.
constexpr std::size_t ring_part_bytes = 16 << 10;

std::int64_t now_ns() noexcept { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); }

}  // namespace

Offer Courier::make_offer(Peer& peer, Operation& source) {
  const Buffer& bytes = source.buffer;
  Offer offer{.size_bytes = bytes.size(), .source = source.id, .way = Way::ring};
  // An offer of a small message stands only for want of credit.
  if (!bytes.is_flat() || bytes.size() <= least_payload_bytes) return offer;
  if (peer.frames_out != nullptr) {
    Carrier& carrier = peer.frames_out->route().carrier();
    if (bytes.size() <= Carrier::max_fetch_bytes)
      source.loan = carrier.lend({bytes.data(), bytes.size()}, offer);
    if (source.loan) offer.way = carrier.way;
  } else if (config_.single_copy != false) {
    offer.address = reinterpret_cast<std::uintptr_t>(bytes.data());
    offer.way = Way::single_copy;
  }
  return offer;
}

void Courier::become_sink(Operation& sink, const std::byte* offer) {
  Peer& peer = *sink.peer;
  std::memcpy(&sink.offer, offer, sizeof sink.offer);
  sink.size_bytes = sink.offer.size_bytes;
  sink.limit = std::min(sink.size_bytes, sink.buffer.size());
  sink.position = 0;
  sink.way = Way::ring;
  sink.began_ns = 0;
  if (peer.status != WEFT_OK) return end(sink, peer.status);
  if (sink.limit == 0) return finish_sink(sink);
  move_to(Stage::chance, peer.chores, sink);
  if (!peer.outlet || !choose_way(peer, sink) || peer.outlet->batches()) mark_busy(peer);
}

// False if it has to wait for room.
bool Courier::do_chore(Peer& peer, Operation& operation) {
  if (operation.stage == Stage::room) return send_parts(peer, operation);
  if (operation.verb != Verb::lend) return choose_way(peer, operation);
  const Offer offer = make_offer(peer, operation);
  move_to(Stage::answer, peer.waiting, operation);
  tell(peer, {.kind = Kind::answer_offer, .size_bytes = sizeof offer, .id = operation.partner},
       [&](std::byte* payload) { std::memcpy(payload, &offer, sizeof offer); });
  return true;
}

bool Courier::choose_way(Peer& peer, Operation& sink) {
  const Way offered = sink.buffer.is_flat() && !closing_ ? sink.offer.way : Way::ring;
  if (offered == Way::single_copy && peer.process != 0 && peer.ring_in) {
    sink.began_ns = now_ns();
    if (config_.single_copy == true || referee_.prefers_single_copy(sink.limit)) {
      copy_once(peer, sink);
      return true;
    }
  } else if (offered != Way::ring && peer.frames_out != nullptr &&
             &peer.frames_out->route().carrier() == peer.carrier_in) {
    const Attempt attempt = peer.frames_out->route().fetch(sink);
    if (attempt == Attempt::taken) move_to(Stage::carrier, peer.waiting, sink);
    if (attempt != Attempt::failed) return attempt == Attempt::taken;
  }
  pull(peer, sink);
  return true;
}

void Courier::pull(Peer& peer, Operation& sink) {
  sink.way = Way::ring;
  sink.position = 0;
  move_to(Stage::parts, peer.waiting, sink);
  tell(peer, {.kind = Kind::pull, .id = sink.offer.source, .tag = sink.id, .data = sink.limit});
}

// Two processors copy twice as fast as one. But the source may be computing, so whoever is first to take the
// ticket copies the second half.
void Courier::copy_once(Peer& peer, Operation& sink) {
  RingReader& ring = peer.ring_in.value();
  const std::span bytes(sink.buffer.data(), sink.limit);
  const bool shares =
      bytes.size() >= min_helped_bytes && peer.ring_out != nullptr && peer.name.id != name().id;
  const std::uint64_t half = shares ? base::round_up(bytes.size() / 2, 4096) : bytes.size();
  const Help help{shares ? ring.post_ticket() : 0, reinterpret_cast<std::uintptr_t>(bytes.data() + half),
                  half, bytes.size() - half};
  if (shares) {
    tell(peer, {.kind = Kind::help, .size_bytes = sizeof help, .id = sink.offer.source, .tag = sink.id},
         [&](std::byte* payload) { std::memcpy(payload, &help, sizeof help); });
  }
  sink.way = Way::single_copy;
  sink.position = read_from(peer.process, sink.offer.address, bytes.first(half)) ? half : 0;
  if (shares && !ring.take_ticket(help.ticket)) return move_to(Stage::helper, peer.waiting, sink);
  copy_rest(peer, sink);
}

void Courier::copy_rest(Peer& peer, Operation& sink) {
  const std::span rest = std::span(sink.buffer.data(), sink.limit).subspan(sink.position);
  // A source that has closed may have reused its buffer, and a pull then finds that it is gone.
  if (read_from(peer.process, sink.offer.address + sink.position, rest) && !peer.ring_in.value().is_closed())
    return finish_sink(sink);
  sink.began_ns = 0;
  pull(peer, sink);
}

bool Courier::on_help(Peer& peer, const Record& record, const std::byte* payload) {
  Help help{};
  if (record.size_bytes != sizeof help || peer.ring_out == nullptr) return false;
  std::memcpy(&help, payload, sizeof help);
  if (peer.process == 0 || closing_ || !peer.ring_out->take_ticket(help.ticket)) return true;

  const Operation* const source = find(peer, record.id, Stage::answer);
  if (source == nullptr || !source->buffer.is_flat() || help.offset > source->buffer.size() ||
      help.size_bytes > source->buffer.size() - help.offset) {
    return false;
  }
  const bool written =
      write_to(peer.process, help.address, {source->buffer.data() + help.offset, help.size_bytes});
  tell(peer, {.kind = Kind::helped,
              .status = static_cast<std::uint8_t>(written ? WEFT_OK : WEFT_ERROR_SYSTEM),
              .id = static_cast<std::uint32_t>(record.tag)});
  return true;
}

bool Courier::on_helped(Peer& peer, const Record& record) {
  Operation* const sink = find(peer, record.id, Stage::helper);
  if (sink == nullptr) return false;
  if (record.status == WEFT_OK && sink->position != 0) sink->position = sink->limit;
  copy_rest(peer, *sink);
  return true;
}

void Courier::on_fetched(Operation& sink, bool succeeded) {
  if (!succeeded) return pull(*sink.peer, sink);
  sink.way = sink.offer.way;
  finish_sink(sink);
}

bool Courier::on_pull(Peer& peer, const Record& record) {
  Operation* const source = find(peer, record.id, Stage::answer);
  if (source == nullptr || source->verb == Verb::read || source->verb == Verb::atomic ||
      record.data > source->buffer.size()) {
    return false;
  }
  source->partner = static_cast<std::uint32_t>(record.tag);
  source->position = 0;
  source->limit = record.data;
  move_to(Stage::room, peer.chores, *source);
  mark_busy(peer);
  return true;
}

bool Courier::send_parts(Peer& peer, Operation& source) {
  Outlet& outlet = *peer.outlet;
  const std::size_t most =
      outlet.batches() ? outlet.max_payload_bytes : std::min(ring_part_bytes, outlet.max_payload_bytes);
  while (source.position < source.limit) {
    const std::size_t size = std::min<std::uint64_t>(source.limit - source.position, most);
    std::byte* const payload = outlet.reserve(size);
    if (payload == nullptr) return false;
    source.buffer.gather(source.position, payload, size);
    outlet.commit({.kind = Kind::part, .size_bytes = static_cast<std::uint32_t>(size), .id = source.partner});
    source.position += size;
    count(traffic_.sent, outlet.way, size);
  }
  move_to(Stage::answer, peer.waiting, source);
  return true;
}

bool Courier::on_part(Peer& peer, const Record& record, const std::byte* payload) {
  Operation* const sink = find(peer, record.id, Stage::parts);
  if (sink == nullptr || record.size_bytes > sink->limit - sink->position) return false;
  sink->buffer.scatter(sink->position, payload, record.size_bytes);
  sink->position += record.size_bytes;
  count(traffic_.received, way_from(peer), record.size_bytes);
  if (sink->position == sink->limit) finish_sink(*sink);
  return true;
}

void Courier::finish_sink(Operation& sink) {
  const std::uint64_t direct_bytes = sink.way == Way::ring ? 0 : sink.limit;
  count(traffic_.received, sink.way, direct_bytes);
  Peer& peer = *sink.peer;
  tell(peer, {.kind = Kind::answer, .id = sink.offer.source, .way = sink.way, .data = direct_bytes});
  if (sink.began_ns != 0) referee_.record(sink.way == Way::single_copy, sink.limit, now_ns() - sink.began_ns);
  end(sink, WEFT_OK);
}

}  // namespace weft::courier
