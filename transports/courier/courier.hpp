// Messages and one-sided operations between processes, over whatever leads to each.
//
// There is one set of posted receives and one order of matching for all ways. A peer's memory is reached
// through its own courier, so both sides advance only inside calls on theirs.
#pragma once

#include "transports/courier/exchange.hpp"
#include "transports/courier/matcher.hpp"
#include "transports/courier/single_copy.hpp"

namespace weft::courier {

/// The user's bytes, by Way.
struct Traffic {
  std::array<std::uint64_t, way_count> sent{};
  std::array<std::uint64_t, way_count> received{};
};

/// For one thread at a time. It allocates only to meet a peer, to keep a message that nobody expects, and
/// when more operations are outstanding than ever before.
class Courier final : Exchange::Listener {
 public:
  /// Its calls run inside those on the courier, and must not call that.
  class Host : public RingSource {
   public:
    /// Null if the key is unknown.
    virtual Target* find_target(std::uint64_t key) = 0;
    /// A peer's write, read or atomic has been carried out.
    virtual void on_access(const Peer& peer, const Record& request, std::uint64_t size_bytes) = 0;
    virtual void on_lost(const Peer& peer, bool said_goodbye) = 0;

   protected:
    ~Host() = default;
  };

  static constexpr std::size_t max_requests = 1 << 16;
  static constexpr std::size_t max_receives = 1 << 20;
  /// Of the operands of one atomic.
  static constexpr std::size_t max_atomic_bytes = least_payload_bytes / 2;

  /// Throws weft::Error.
  Courier(const base::Config& config, Host& host);
  /// Comes before the destructor. Peers have up to the time-out to take what has been reported as sent, but
  /// has not yet left. All else ends unreported.
  void close() noexcept;

  const Name& name() const noexcept { return exchange_.name(); }
  /// It stays for as long as the courier does.
  Peer& peer(const Name& name) { return exchange_.peer(name); }
  /// Why it is lost, if it is. From now on its end is noticed.
  Status watch(Peer& peer) {
    exchange_.watch(peer);
    return peer.status;
  }
  const Traffic& traffic() const noexcept { return traffic_; }

  bool has_room_for_requests(std::size_t count) const noexcept { return requests_ + count <= max_requests; }
  bool has_room_for_receive() const noexcept { return receives_ < max_receives; }
  /// To be filled in, and given to `post` or `drop`.
  Operation& make(Verb verb);
  /// It must hold no loan.
  void drop(Operation& operation) noexcept;

  /// It may end before this returns.
  void post(Operation& operation) { operation.verb == Verb::receive ? expect(operation) : send(operation); }

  /// Sends a message of at most `least_payload_bytes` with no operation, if it can go into a ring at once.
  [[gnu::always_inline]] bool send_now(Peer& peer, const Envelope& envelope, const void* bytes) {
    return peer.ring_out != nullptr && send_in_turn(peer, *peer.ring_out, envelope, bytes);
  }
  /// The same on any way. Once it has succeeded, the message needs no further call, unless the peer keeps no
  /// more. Else it answers WEFT_ERROR_BUSY, or why the peer is lost.
  [[gnu::always_inline]] Status inject(Peer& peer, const Envelope& envelope, const void* bytes) {
    return send_now(peer, envelope, bytes) ? WEFT_OK : inject_slowly(peer, envelope.record(), bytes);
  }

  /// The oldest message that no receive has taken, or null.
  Arrival* peek(Space space, const Wish& wish) { return matcher(space).find_arrival(wish); }
  /// Keeps it from all receives but one that is given to `receive`.
  Arrival::Owned claim(Arrival& arrival) noexcept { return matcher(arrival.record.space).take(arrival); }
  void receive(Operation& receive, Arrival::Owned arrival);
  /// False if no receive with that context waits for a message.
  bool cancel(const void* context);
  /// A shared buffer is given back when less than this is left of it.
  std::size_t& least_shared_room() noexcept { return least_shared_room_; }

  /// False if nothing happened.
  bool progress();

  void allow_sleep() noexcept { exchange_.allow_sleep(); }
  /// If it says yes, `wait_fd` polls readable when it is time to call `progress`.
  bool may_sleep();
  int wait_fd() const noexcept { return exchange_.wait_fd(); }

 private:
  // courier.cpp
  void add_spare();
  void end(Operation& operation, Status status);
  void report(Operation& operation) {
    if (operation.owner != nullptr) operation.owner->on_end(operation);
    drop(operation);
  }
  void move_to(Stage stage, List<Operation>& list, Operation& operation) noexcept;
  Operation* find(const Peer& peer, std::uint32_t id, Stage stage) noexcept;
  bool tick(bool worked);
  bool is_quiet();
  bool drain(Peer& peer) override;
  void on_frame(std::span<const std::byte> frame) override;
  bool on_record(Peer& peer, const Record& record, const std::byte* payload);
  void on_lost(Peer& peer, bool said_goodbye) override;

  // sending.cpp
  // The heading is a Record or an Envelope, which stays in registers only if all of this is inlined.
  template <class To, class Heading>
  [[gnu::always_inline]] inline bool send_in_turn(Peer& peer, To& outlet, const Heading& heading,
                                                  const void* bytes);
  Status inject_slowly(Peer& peer, const Record& record, const void* bytes);
  void send(Operation& request);
  void mark_busy(Peer& peer);
  bool push(Peer& peer);
  bool start_requests(Peer& peer);
  bool start(Peer& peer, Operation& request);
  bool start_message(Peer& peer, Operation& send);
  bool start_access(Peer& peer, Operation& request);
  bool flush(Peer& peer);
  template <class Fill>
  void tell(Peer& peer, const Record& record, Fill fill);
  void tell(Peer& peer, const Record& record) {
    tell(peer, record, [](std::byte*) {});
  }
  void answer(Peer& peer, std::uint32_t id, Status status);
  bool on_answer(Peer& peer, const Record& record, const std::byte* payload);

  // receiving.cpp
  Matcher& matcher(Space space) noexcept { return matchers_[static_cast<std::size_t>(space)]; }
  void expect(Operation& receive);
  void expect_late(Operation& receive);
  bool on_message(Peer& peer, const Record& record, const std::byte* payload);
  Operation* take(Operation& posted, std::uint64_t size_bytes);
  void retire(Operation& receive, Status status);
  void deliver(Operation& receive, Peer& peer, const Record& record, const std::byte* payload);
  void grant_credit(Peer& peer);

  // access.cpp
  bool on_access(Peer& peer, const Record& record, const std::byte* payload);
  Status admit(const Record& record, const Access& access, Target*& target, Buffer& bytes);
  void end_access(const Operation& transfer);

  // offers.cpp
  Offer make_offer(Peer& peer, Operation& source);
  void become_sink(Operation& sink, const std::byte* offer);
  bool do_chore(Peer& peer, Operation& operation);
  bool choose_way(Peer& peer, Operation& sink);
  void pull(Peer& peer, Operation& sink);
  void copy_once(Peer& peer, Operation& sink);
  void copy_rest(Peer& peer, Operation& sink);
  bool send_parts(Peer& peer, Operation& source);
  bool on_pull(Peer& peer, const Record& record);
  bool on_part(Peer& peer, const Record& record, const std::byte* payload);
  bool on_help(Peer& peer, const Record& record, const std::byte* payload);
  bool on_helped(Peer& peer, const Record& record);
  void on_fetched(Operation& sink, bool succeeded) override;
  void finish_sink(Operation& sink);

  static void count(std::array<std::uint64_t, way_count>& totals, Way way, std::uint64_t bytes) noexcept {
    totals[static_cast<std::size_t>(way)] += bytes;
  }
  static Way way_from(const Peer& peer) noexcept {
    return peer.carrier_in != nullptr ? peer.carrier_in->way : Way::ring;
  }

  Host& host_;
  const base::ProviderConfig config_;
  const Clock::duration timeout_;

  std::uint64_t round_ = 1;
  unsigned rounds_to_tick_ = 1;
  bool worked_since_tick_ = false;
  Clock::time_point ticked_{};

  std::vector<Peer*> busy_;
  Traffic traffic_;

  std::size_t requests_ = 0;
  std::size_t receives_ = 0;
  std::size_t least_shared_room_ = 64;
  std::uint64_t kept_bytes_ = 0;
  std::vector<Peer*> held_back_;
  bool closing_ = false;
  Referee referee_;

  Exchange exchange_;
  // After the exchange, since their loans must go before its carriers.
  std::deque<Operation> operations_;
  Operation* spare_ = nullptr;
  std::array<Matcher, space_count> matchers_;
};

inline Operation& Courier::make(Verb verb) {
  if (spare_ == nullptr) [[unlikely]]
    add_spare();
  Operation& operation = *std::exchange(spare_, spare_->next_spare);
  ++(verb < Verb::receive ? requests_ : receives_);
  operation.verb = verb;
  operation.space = Space::plain;
  operation.flags = 0;
  operation.peer = nullptr;
  operation.tag = operation.ignore = operation.data = operation.size_bytes = operation.position = 0;
  operation.target = nullptr;
  operation.buffer.assign(nullptr, 0);
  return operation;
}

inline void Courier::drop(Operation& operation) noexcept {
  --(operation.verb < Verb::receive ? requests_ : receives_);
  operation.stage = Stage::idle;
  operation.owner = nullptr;
  operation.next_spare = std::exchange(spare_, &operation);
}

inline void Courier::expect(Operation& receive) {
  Matcher& own = matcher(receive.space);
  if (own.has_arrivals() || (receive.peer != nullptr && !receive.peer->out)) [[unlikely]]
    return expect_late(receive);
  receive.stage = Stage::match;
  receive.shares = 0;
  own.post(receive);
}

template <class To, class Heading>
bool Courier::send_in_turn(Peer& peer, To& outlet, const Heading& heading, const void* bytes) {
  if (!peer.requests.empty() || peer.credit < cost_of(heading.size_bytes)) return false;
  std::byte* const payload = outlet.reserve(heading.size_bytes);
  if (payload == nullptr) return false;
  copy_bytes(payload, bytes, heading.size_bytes);
  outlet.commit(heading);
  peer.credit -= cost_of(heading.size_bytes);
  count(traffic_.sent, outlet.way, heading.size_bytes);
  return true;
}

/// Sends a record that is no request, now or when there is room. `fill` writes its payload at once.
template <class Fill>
void Courier::tell(Peer& peer, const Record& record, Fill fill) {
  if (peer.status != WEFT_OK) return;
  if (std::byte* payload =
          peer.outlet && peer.notes.empty() ? peer.outlet->reserve(record.size_bytes) : nullptr) {
    fill(payload);
    peer.outlet->commit(record);
    if (!peer.outlet->batches()) return;
  } else {
    std::vector<std::byte>& note = peer.notes.emplace_back(sizeof record + record.size_bytes);
    std::memcpy(note.data(), &record, sizeof record);
    fill(note.data() + sizeof record);
  }
  mark_busy(peer);
}

}  // namespace weft::courier
