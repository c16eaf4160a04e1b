// Receives, the messages that meet them, and the bound on those that do not.
#include "transports/courier/courier.hpp"

namespace weft::courier {

static_assert(sizeof(Arrival) + 2 * sizeof(void*) <= cost_of(0));

// Its message may be here already, or its source not yet watched.
void Courier::expect_late(Operation& receive) {
  Matcher& own = matcher(receive.space);
  const Wish wish = Wish::of(receive);
  Arrival* arrival = own.find_arrival(wish);
  if (arrival != nullptr && !receive.has(Operation::shared))
    return this->receive(receive, own.take(*arrival));

  receive.stage = Stage::match;
  receive.shares = 0;
  own.post(receive);
  for (; arrival != nullptr; arrival = own.find_arrival(wish)) {
    Operation* const share = take(receive, arrival->size_bytes());
    if (share == nullptr) return;
    const bool full = receive.stage != Stage::match;
    this->receive(*share, own.take(*arrival));
    if (full) return;
  }
  if (receive.peer != nullptr && !receive.peer->out) [[unlikely]] {
    if (const Status status = watch(*receive.peer)) retire(receive, status);
  }
}

void Courier::receive(Operation& receive, Arrival::Owned arrival) {
  kept_bytes_ -= cost_of(arrival->record.size_bytes);
  deliver(receive, arrival->peer, arrival->record, arrival->payload());
}

bool Courier::cancel(const void* context) {
  for (const Space space : {Space::tagged, Space::plain}) {
    for (Operation& receive : matcher(space).receives()) {
      if (receive.context != context) continue;
      retire(receive, WEFT_ERROR_CANCELLED);
      return true;
    }
  }
  return false;
}

// Takes a receive from the matcher with no message. A shared one stays until its last share has ended.
void Courier::retire(Operation& receive, Status status) {
  matcher(receive.space).withdraw(receive);
  receive.stage = Stage::idle;
  if (receive.has(Operation::shared)) receive.flags |= Operation::releases;
  if (receive.shares == 0) end(receive, status);
}

// The receive that is to hold a message of that size. Null if a shared one turns out too full, and is gone.
[[gnu::always_inline]] inline Operation* Courier::take(Operation& posted, std::uint64_t size_bytes) {
  if (!posted.has(Operation::shared)) [[likely]] {
    matcher(posted.space).withdraw(posted);
    return &posted;
  }
  const std::uint64_t room = posted.buffer.size() - posted.position;
  if (size_bytes > room && posted.position != 0) {
    retire(posted, WEFT_OK);
    return nullptr;
  }
  Operation& share = make(Verb::receive);
  share.space = posted.space;
  share.flags = Operation::carved | (posted.flags & Operation::abandoned);
  share.owner = posted.owner;
  share.context = posted.context;
  share.label = posted.label;
  share.whole = &posted;
  share.buffer.assign(posted.buffer.data() + posted.position, std::min(size_bytes, room));
  posted.position += share.buffer.size();
  ++posted.shares;
  if (room - share.buffer.size() < std::max<std::size_t>(least_shared_room_, 1)) retire(posted, WEFT_OK);
  return &share;
}

bool Courier::on_message(Peer& peer, const Record& record, const std::byte* payload) {
  if (static_cast<std::size_t>(record.space) >= space_count) return false;
  const bool whole = record.kind == Kind::message;
  if (whole) {
    count(traffic_.received, way_from(peer), record.size_bytes);
    peer.credit_owed += cost_of(record.size_bytes);
    if (peer.credit_owed >= allowance_bytes / 4 && !peer.is_held_back) [[unlikely]]
      grant_credit(peer);
  }
  if ((record.flags & Record::linked) != 0 && peer.request_failed) [[unlikely]] {
    answer(peer, record.id, WEFT_ERROR_CANCELLED);
    return true;
  }
  peer.request_failed = false;

  Matcher& own = matcher(record.space);
  Operation* receive = nullptr;
  while (receive == nullptr) {
    Operation* const posted = own.find_receive(record.tag, peer);
    if (posted == nullptr) break;
    receive = take(*posted, size_of_message(record, payload));
  }
  if (receive != nullptr) {
    deliver(*receive, peer, record, payload);
  } else {
    own.keep(Arrival::make(peer, record, payload));
    kept_bytes_ += cost_of(record.size_bytes);
  }
  if (whole && (record.flags & Record::wants_answer) != 0) answer(peer, record.id, WEFT_OK);
  return true;
}

[[gnu::always_inline]] inline void Courier::deliver(Operation& receive, Peer& peer, const Record& record,
                                                    const std::byte* payload) {
  receive.peer = &peer;
  receive.tag = record.tag;
  receive.data = record.data;
  receive.flags |= record.flags & Record::has_data;
  if (record.kind == Kind::offer) return become_sink(receive, payload);
  receive.size_bytes = record.size_bytes;
  receive.buffer.scatter(0, payload, std::min(receive.size_bytes, receive.buffer.size()));
  if (receive.has(Operation::carved)) [[unlikely]]
    return end(receive, WEFT_OK);
  receive.status = WEFT_OK;
  report(receive);
}

// A sender without credit waits for more, unless it is told that none will come soon. Then it only offers its
// messages, so that a receive for a later one is still met.
void Courier::grant_credit(Peer& peer) {
  const bool full = kept_bytes_ >= config_.unexpected_bytes;
  if (full) held_back_.push_back(&peer);
  if (std::exchange(peer.is_held_back, full) && full) return;
  tell(peer, {.kind = Kind::credit, .data = full ? 0 : std::exchange(peer.credit_owed, 0)});
}

}  // namespace weft::courier
