#include "transports/mirror/feed.hpp"

#include <cstring>

#include "base/log.hpp"
#include "base/zeros.hpp"
#include "transports/tether/message.hpp"
#include "transports/tether/socket.hpp"

namespace weft::mirror {
namespace {

using namespace std::chrono_literals;

// A holder's write waits behind no more than this.
constexpr std::size_t piece_bytes = 128 << 10;
constexpr std::size_t pieces_in_flight = 4;
// A follower may have to load libfabric before it answers, while nobody waits for it.
constexpr auto greeting_patience = 10s;
constexpr auto copying_patience = 1s;

}  // namespace

Feed::Feed(const base::Follower& follower, Source& source)
    : source_(source), follower_(follower.id), intake_(follower.intake), binding_(follower.whole) {
  if (!intake_) {
    stage_ = Stage::broken;
  } else if (binding_) {
    copied_bytes_ = source.memory.bounds.size;
    dial();
  }
}

base::FeedReport Feed::report() const {
  using enum base::FeedReport::State;
  return {follower_, is_broken() ? broken : stage_ == Stage::whole ? whole : copying, copied_bytes_};
}

void Feed::dial() {
  const base::Copy& copy = intake_.value().extents.at(0).copies.at(0);
  if (next_rail_ == copy.rails.size()) return break_off("its server cannot be reached");
  try {
    stream_.emplace(tether::Address(copy.rails[next_rail_++]).dial(), source_.epoll, source_.owner);
  } catch (const Error& error) {
    return break_off(error.what());
  }
  tether::Message greeting{.kind = tether::Kind::feed,
                           .server = copy.server,
                           .token = intake_->token,
                           .size_bytes = source_.memory.bounds.size};
  greeting.provider.set(source_.provider());
  stream_->write(bytes_of(greeting));
  stage_ = Stage::greeting;
  heard_ = Clock::now();
  send({}, source_.marker.next());
  greeting_ = sent_;
}

void Feed::send(const Log& log, Mark mark) {
  if (sent_ == confirmed_) heard_ = Clock::now();
  sent_ = mark;
  if (!stream_) return;
  log.write_to(*stream_, mark);
  unflushed_ = true;
}

bool Feed::advance(bool sees_all_writes, bool readable) {
  if (stage_ == Stage::waiting && sees_all_writes) dial();
  if (!stream_) return false;
  bool worked = readable && take_confirmations();
  if (stage_ == Stage::greeting && confirmed_ != 0) {
    stage_ = binding_ ? Stage::whole : Stage::copying;
    if (!binding_) copy_receipts();
  }
  if (stage_ == Stage::copying) worked |= copy_piece();
  worked |= std::exchange(unflushed_, false);
  stream_->flush();

  const bool greeting = stage_ == Stage::greeting;
  const bool silent = is_restless() && sent_ != confirmed_ &&
                      Clock::now() - heard_ > (greeting ? greeting_patience : copying_patience);
  if (!silent && !stream_->is_broken()) return worked;
  // Another rail will do, unless a write went on this one.
  greeting&& sent_ == greeting_ ? dial()
                                : break_off(silent ? "its server is silent" : "the connection has ended");
  return true;
}

bool Feed::take_confirmations() {
  const Mark before = confirmed_;
  while (stream_->receive(sizeof(Mark))) {
    for (Mark mark = 0; stream_->unread().size() >= sizeof mark; stream_->consume(sizeof mark)) {
      std::memcpy(&mark, stream_->unread().data(), sizeof mark);
      confirmed_ = std::clamp(mark, confirmed_, sent_);
    }
  }
  if (confirmed_ != before) heard_ = Clock::now();
  return confirmed_ != before;
}

void Feed::copy_receipts() {
  piece_.clear();
  for (const Receipts::Receipt& receipt : source_.receipts.all()) {
    piece_.receipt(receipt.once, receipt.answer);
    if (piece_.size_bytes() < piece_bytes && &receipt != &source_.receipts.all().back()) continue;
    send(piece_, source_.marker.next());
    piece_.clear();
  }
}

bool Feed::copy_piece() {
  const program::Memory& memory = source_.memory;
  std::erase_if(pieces_, [this](Mark mark) { return mark <= confirmed_; });
  if (copied_bytes_ == memory.bounds.size && pieces_.empty()) {
    stage_ = Stage::whole;
    piece_ = {};
    return binding_ = true;
  }
  if (copied_bytes_ == memory.bounds.size || pieces_.size() == pieces_in_flight) return false;

  const std::uint64_t offset = copied_bytes_;
  const program::Range bytes(memory.base + offset,
                             std::min<std::uint64_t>(piece_bytes, memory.bounds.size - offset));
  copied_bytes_ += bytes.size();
  // The follower's memory was new, and has had every write since. The last piece shows that all have arrived.
  if (base::is_zeros(bytes) && copied_bytes_ != memory.bounds.size) return true;
  piece_.clear();
  piece_.put(offset, bytes);
  if (memory.bounds.persistent) piece_.persist(offset, bytes.size());
  send(piece_, pieces_.emplace_back(source_.marker.next()));
  return true;
}

void Feed::break_off(std::string_view why) {
  base::log(base::LogLevel::info, "the copy {} is no longer kept up to date: {}", follower_, why);
  stream_.reset();
  stage_ = Stage::broken;
}

}  // namespace weft::mirror
