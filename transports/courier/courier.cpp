// The life of an operation, and the loop that moves everything.
#include "transports/courier/courier.hpp"

#include "base/log.hpp"
#include "transports/patience.hpp"

namespace weft::courier {
namespace {

using namespace std::chrono_literals;

// The clock is read once in so many rounds, and the tethers are looked at once in that time.
constexpr unsigned rounds_per_look = 64;
constexpr auto tick_period = 500us;
// So that one peer's stream cannot keep a round from ending.
constexpr unsigned max_records_per_round = 64;

// Ahead of the record that is read, so that the misses of a stream overlap.
constexpr std::size_t prefetch_bytes = 4 * mapped::line_bytes;

}  // namespace

Courier::Courier(const base::Config& config, Host& host)
    : host_(host), config_(config.provider), timeout_(config.timeout), exchange_(config, host, *this) {}

void Courier::close() noexcept {
  closing_ = true;
  for (Operation& operation : operations_) {
    if (operation.owner == nullptr) continue;
    operation.owner = nullptr;
    operation.flags |= Operation::abandoned;
  }
  // A helper writes into the caller's buffer, so it is waited for as long as it lives.
  const auto is_helped = [this] {
    return std::ranges::any_of(operations_,
                               [](const Operation& sink) { return sink.stage == Stage::helper; });
  };
  try {
    const Clock::time_point deadline = Clock::now() + timeout_;
    while ((!is_quiet() && Clock::now() < deadline) || is_helped()) progress();
  } catch (const std::exception& error) {
    base::log(base::LogLevel::error, "an endpoint closes with messages unsent: {}", error.what());
  }
  for (const Operation& operation : operations_) {
    if (operation.stage != Stage::idle && operation.target != nullptr) --operation.target->users;
  }
}

// Whether all has left that the caller was told has been sent, and all that peers are owed.
bool Courier::is_quiet() {
  const auto is_owed = [](const Operation& operation) {
    return operation.verb == Verb::send && !operation.has(Operation::abandoned);
  };
  return std::ranges::all_of(exchange_.peers(), [&](Peer& peer) {
    if (peer.parting) return true;
    return peer.notes.empty() && (peer.frames_out == nullptr || peer.frames_out->route().is_idle()) &&
           std::ranges::none_of(peer.requests, is_owed) && std::ranges::none_of(peer.waiting, is_owed) &&
           std::ranges::none_of(peer.chores, is_owed);
  });
}

void Courier::add_spare() {
  spare_ = &operations_.emplace_back();
  spare_->id = static_cast<std::uint32_t>(operations_.size() - 1);
}

void Courier::end(Operation& operation, Status status) {
  operation.unlink();
  operation.status = status;
  if (operation.has(Operation::started)) {
    Peer& peer = *operation.peer;
    --peer.outstanding;
    if (peer.gate == &operation) {
      peer.gate = nullptr;
      peer.gate_failed = status != WEFT_OK;
    }
  } else if (operation.has(Operation::carved)) {
    if (Operation& whole = *operation.whole; --whole.shares == 0 && whole.stage != Stage::match) {
      operation.flags |= Operation::releases;
      drop(whole);
    }
  } else if (operation.target != nullptr) {
    end_access(operation);
  }
  operation.loan.reset();
  report(operation);
}

void Courier::move_to(Stage stage, List<Operation>& list, Operation& operation) noexcept {
  operation.unlink();
  operation.stage = stage;
  list.push_back(operation);
}

// Null unless the peer has a right to speak of it.
Operation* Courier::find(const Peer& peer, std::uint32_t id, Stage stage) noexcept {
  Operation* const operation = id < operations_.size() ? &operations_[id] : nullptr;
  return operation != nullptr && operation->stage == stage && operation->peer == &peer ? operation : nullptr;
}

bool Courier::progress() {
  ++round_;
  bool worked = false;
  for (Peer* peer : exchange_.ring_senders()) {
    if (peer->ring_in->has_record()) worked |= drain(*peer);  // NOLINT(bugprone-unchecked-optional-access)
  }
  for (const auto& carrier : exchange_.carriers()) worked |= carrier->poll(*this);

  if (!busy_.empty()) {
    std::erase_if(busy_, [&](Peer* peer) {
      worked |= push(*peer);
      return !peer->busy;
    });
  }
  worked_since_tick_ |= worked;
  return --rounds_to_tick_ == 0 ? tick(worked) : worked;
}

bool Courier::tick(bool worked) {
  rounds_to_tick_ = rounds_per_look;
  const Clock::time_point now = Clock::now();
  // The peer may be waiting for this very core. A thread's idle courier must not give it away from a busy
  // one.
  thread_local Patience patience(Clock::duration::max());
  std::exchange(worked_since_tick_, false) ? patience.renew() : void(patience.keep_polling(now));
  if (now - ticked_ < tick_period) return worked;
  ticked_ = now;
  for (Peer* peer : std::exchange(held_back_, {})) grant_credit(*peer);
  return exchange_.tick(now) || worked;
}

bool Courier::may_sleep() {
  // The descriptor stays readable until a tick has seen why, so one comes before a sleep and one after.
  const auto tick_next = [this] {
    rounds_to_tick_ = 1;
    ticked_ = {};
  };
  tick_next();
  const bool worked = progress();
  tick_next();
  bool needs_ticks = !held_back_.empty();
  for (Peer* peer : busy_) needs_ticks |= peer->outlet && !peer->outlet->ask_for_room();
  return !worked && exchange_.may_sleep(needs_ticks);
}

bool Courier::drain(Peer& peer) {
  RingReader& ring = *peer.ring_in;  // NOLINT(bugprone-unchecked-optional-access)
  unsigned taken = 0;
  for (; taken < max_records_per_round && ring.has_record(); ++taken) {
    if (taken != 0) ring.prefetch(prefetch_bytes);
    if (ring.read(
            [&](const Record& record, const std::byte* payload) { return on_record(peer, record, payload); }))
      continue;
    exchange_.part(peer, WEFT_ERROR_MALFORMED);
    return false;
  }
  return taken != 0;
}

// Anyone can send to a datagram endpoint, so what lacks a session is held against nobody.
void Courier::on_frame(std::span<const std::byte> frame) {
  FrameHeader header{};
  if (frame.size() < sizeof header) return;
  std::memcpy(&header, frame.data(), sizeof header);
  Peer* const peer = exchange_.sender_of(header.session);
  const auto take = [&](const Record& record, const std::byte* payload) {
    return on_record(*peer, record, payload);
  };
  if (peer != nullptr && !peer->frames_in.read(header.sequence, frame.subspan(sizeof header), take))
    exchange_.part(*peer, WEFT_ERROR_MALFORMED);
}

bool Courier::on_record(Peer& peer, const Record& record, const std::byte* payload) {
  if (record.kind == Kind::message) [[likely]]
    return on_message(peer, record, payload);
  switch (record.kind) {
    case Kind::offer: return record.size_bytes == sizeof(Offer) && on_message(peer, record, payload);
    case Kind::write:
    case Kind::write_offer:
    case Kind::read:
    case Kind::atomic: return on_access(peer, record, payload);
    case Kind::answer:
    case Kind::answer_offer: return on_answer(peer, record, payload);
    case Kind::pull: return on_pull(peer, record);
    case Kind::part: return on_part(peer, record, payload);
    case Kind::help: return on_help(peer, record, payload);
    case Kind::helped: return on_helped(peer, record);
    case Kind::credit:
      peer.credit += record.data;
      peer.throttled = record.data == 0;
      return true;
    default: return false;
  }
}

void Courier::on_lost(Peer& peer, bool said_goodbye) {
  peer.notes.clear();
  for (List<Operation>* list : {&peer.waiting, &peer.chores, &peer.unflushed, &peer.requests}) {
    while (!list->empty()) end(list->front(), peer.status);
  }
  for (Matcher& matcher : matchers_) {
    for (auto next = matcher.receives().begin(); next != matcher.receives().end();) {
      if (Operation& receive = *next++; receive.peer == &peer) retire(receive, peer.status);
    }
  }
  host_.on_lost(peer, said_goodbye);
}

}  // namespace weft::courier
