#include "transports/mirror/replica.hpp"

#include <algorithm>

namespace weft::mirror {
namespace {

using namespace std::chrono_literals;

// The rest of the promise covers what holders read on its word, and clocks that differ in pace.
constexpr auto trust_time = promise_time - program::vouching_time - 40ms;
// A promise is renewed while it is still good, so that steady readers never wait for that.
constexpr auto renewal_age = trust_time / 2;

}  // namespace

Replica::Replica(const program::Memory& memory, int epoll, std::vector<Replica*>& active)
    : source_{memory, epoll, this}, active_(active) {}

program::Memory Replica::memory(bool writable) noexcept {
  program::Memory memory = source_.memory;
  memory.bounds.writable = writable;
  if (memory.persistence != nullptr) memory.persistence = this;
  memory.coherence = this;
  memory.primary = this;
  return memory;
}

void Replica::lead(const std::vector<base::Follower>& followers, std::weak_ptr<void> bypass,
                   std::function<std::string()> provider) {
  bypass_ = std::move(bypass);
  source_.provider = std::move(provider);
  feeds_.remove_if([&](const Feed& feed) {
    return std::ranges::count(followers, feed.follower(), &base::Follower::id) == 0;
  });
  for (const base::Follower& follower : followers) {
    if (std::ranges::count(feeds_, follower.id, &Feed::follower) == 0) feeds_.emplace_back(follower, source_);
  }
  serving_ = true;
  count_confirmations();
  active_.push_back(this);
}

void Replica::report(std::vector<base::FeedReport>& reports) const {
  for (const Feed& feed : feeds_) reports.push_back(feed.report());
}

bool Replica::is_drained() const {
  if (std::ranges::any_of(feeds_, [](const Feed& feed) { return feed.is_binding() && feed.is_broken(); }))
    base::fail(Errc::peer_lost, "the copy that should take over is not up to date");
  return confirmed_->mark >= last_sent_;
}

Clock::time_point Replica::disconnect() noexcept {
  feeds_.clear();
  intake_.reset();
  return promised_until_;
}

void Replica::take_feed(base::Fd socket) {
  intake_.emplace(Stream(std::move(socket), source_.epoll, this), source_.memory, source_.receipts);
}

void Replica::close() noexcept {
  step_down();
  disconnect();
  confirmed_->final = true;
}

bool Replica::advance(bool readable) {
  bool worked = false;
  if (intake_ && readable) {
    worked = intake_->advance();
    promised_until_ = std::max(promised_until_, intake_->promised_until());
    if (intake_->is_broken()) intake_.reset();
  }
  if (feeds_.empty()) return worked;
  for (Feed& feed : feeds_) worked |= feed.advance(bypass_.expired(), readable);
  count_confirmations();
  return worked;
}

bool Replica::is_restless() const noexcept { return std::ranges::any_of(feeds_, &Feed::is_restless); }

void Replica::count_confirmations() noexcept {
  Mark least = last_sent_;
  for (const Feed& feed : feeds_) {
    if (feed.takes_writes() && feed.confirmed() != feed.sent()) least = std::min(least, feed.confirmed());
  }
  confirmed_->mark = std::max(confirmed_->mark, least);
}

program::Range Replica::recall(const program::wire::Once& once) const noexcept {
  return source_.receipts.find(once);
}

bool Replica::can_remember() noexcept { return source_.receipts.has_room(Clock::now()); }

void Replica::remember(const program::wire::Once& once, program::Range answer) noexcept {
  source_.receipts.keep(once, answer, Clock::now());
  log_.receipt(once, answer);
}

void Replica::publish(program::Range range) const noexcept {
  if (!range.empty()) log_.put(static_cast<std::uint64_t>(range.data() - source_.memory.base), range);
}

base::Status Replica::atomic(const program::AtomicCall& call, std::uint64_t& previous) noexcept {
  std::byte* const word = source_.memory.base + call.offset;
  previous = program::apply_atomic(word, call.op, call.type, call.operand, call.expected);
  if (call.op != WEFT_ATOMIC_LOAD) publish({word, program::width_of(call.type)});
  return WEFT_OK;
}

base::Status Replica::persist(program::Range range) const noexcept {
  log_.persist(static_cast<std::uint64_t>(range.data() - source_.memory.base), range.size());
  return source_.memory.persistence->persist(range);
}

void Replica::broadcast() {
  last_sent_ = source_.marker.next();
  for (Feed& feed : feeds_) {
    if (feed.takes_writes()) feed.send(log_, last_sent_);
  }
  log_.clear();
  count_confirmations();
  active_.push_back(this);
}

// The clock is read after the memory was, so a server that was frozen in between finds its promises gone.
program::Clearance Replica::commit() noexcept {
  const Clock::time_point now = Clock::now();
  const bool promised = std::ranges::all_of(feeds_, [&](const Feed& feed) {
    return !feed.is_binding() || feed.confirmed() > Marker::mark_of(now - trust_time);
  });
  if (!log_.empty()) {
    broadcast();
    last_write_ = last_sent_;
  } else if (!promised || last_sent_ < Marker::mark_of(now - renewal_age)) {
    broadcast();
  }
  const Mark needed = promised ? last_write_ : last_sent_;
  return confirmed_->mark >= needed ? program::Clearance{} : program::Clearance{confirmed_, needed};
}

}  // namespace weft::mirror
