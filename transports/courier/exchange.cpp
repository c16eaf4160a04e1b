#include "transports/courier/exchange.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/log.hpp"
#include "transports/courier/single_copy.hpp"
#include "transports/tether/ports.hpp"
#include "transports/tether/socket.hpp"

namespace weft::courier {
namespace {

using namespace std::chrono_literals;
using tether::Message;

constexpr auto sleeping_tick = 1ms;
// For what a killed peer had handed to the network.
constexpr auto last_frames_time = 100ms;
constexpr std::size_t max_strangers = 4096;

// Of a descriptor in the epoll set. Any other is a Peer's address.
enum Key : std::uint64_t { only_wakes, callers };
constexpr std::uint32_t tether_events = EPOLLIN | EPOLLOUT | EPOLLET;

base::Fd checked(int fd) {
  if (fd < 0) base::fail_system("set up an endpoint");
  return base::Fd(fd);
}

Name name_at(int listener) {
  const tether::Address address = tether::Address::of(listener);
  return Name::make(address.host(), address.port());
}

}  // namespace

Exchange::Exchange(const base::Config& config, RingSource& rings, Listener& listener)
    : config_(config),
      rings_(rings),
      listener_(listener),
      epoll_(checked(epoll_create1(EPOLL_CLOEXEC))),
      timer_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK))),
      ip_listener_(tether::Address(tether::serving_rail(tether::address_to_serve(config), 0)).listen()),
      name_(name_at(ip_listener_.get())),
      local_listener_(tether::Address(name_.local_rail()).listen()) {
  add_to_epoll(timer_.get(), EPOLLIN, only_wakes);
  for (const base::Fd* socket : {&ip_listener_, &local_listener_})
    add_to_epoll(socket->get(), EPOLLIN, callers);
}

Exchange::~Exchange() {
  for (Peer& peer : peers_) {
    if (!peer.out) continue;
    peer.out->send({.kind = tether::Kind::goodbye,
                    .size_bytes = peer.frames_out != nullptr ? peer.frames_out->frames_sent() : 0});
  }
}

void Exchange::add_to_epoll(int fd, std::uint32_t events, std::uint64_t key) {
  epoll_event event{.events = events, .data = {.u64 = key}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0 &&
      (errno != EEXIST || epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event) != 0)) {
    base::fail_system("watch a peer");
  }
}

Peer& Exchange::peer(const Name& name) {
  Peer*& known = by_id_[name.id];
  if (known == nullptr) (known = &peers_.emplace_back())->name = name;
  return *known;
}

Peer* Exchange::sender_of(std::uint64_t session) const noexcept {
  const auto found = by_session_.find(session);
  return found == by_session_.end() ? nullptr : found->second;
}

void Exchange::watch(Peer& peer) {
  if (peer.out || peer.parting) return;
  const bool local = peer.name.host == name_.host;
  if (!local && (peer.name.is_on_loopback() || name_.is_on_loopback())) {
    return give_up(peer,
                   "it is on another host or in another network namespace, and one of the two listens only "
                   "on loopback; set FI_WEFT_INTERFACE to the network's interface for both");
  }
  try {
    base::Fd socket = tether::Address(local ? peer.name.local_rail() : peer.name.ip_rail()).dial();
    if (!socket && errno == ECONNREFUSED) return part(peer, WEFT_ERROR_PEER_LOST);
    if (!socket) base::fail_system("connect");
    add_to_epoll(socket.get(), tether_events, reinterpret_cast<std::uintptr_t>(&peer));
    Message hello{.kind = tether::Kind::hello,
                  .server = peer.name.id,
                  .epoch = wire_version,
                  .token = peer.name.secret,
                  .address = reinterpret_cast<std::uintptr_t>(&name_.id)};
    hello.text.set({reinterpret_cast<const char*>(&name_), sizeof name_});
    peer.out.emplace(std::move(socket)).send(hello);
  } catch (const Error& error) {
    give_up(peer, error.what());
  }
}

void Exchange::give_up(Peer& peer, const std::string& reason) {
  base::log(base::LogLevel::error, "no path to {} is open: {}", peer.name.text(), reason);
  part(peer, WEFT_ERROR_NO_PATH);
}

void Exchange::part(Peer& peer, Status status) {
  if (peer.parting) return;
  peer.parting = {status, status == WEFT_ERROR_PEER_LOST ? config_.timeout : Clock::duration::zero()};
  unsettle(peer);
}

void Exchange::unsettle(Peer& peer) {
  if (std::ranges::count(unsettled_, &peer) == 0) unsettled_.push_back(&peer);
}

void Exchange::accept_all(int listener) {
  while (base::Fd socket = tether::accept_from(listener)) {
    if (strangers_.size() == max_strangers) strangers_.pop_front();
    add_to_epoll(socket.get(), EPOLLIN, callers);
    strangers_.emplace_back(std::move(socket));
  }
  if (errno == EMFILE && !std::exchange(has_warned_, true))
    base::log(base::LogLevel::error, "peers wait, because no descriptor is left; raise `ulimit -n`");
}

// True once it is a stranger no more.
bool Exchange::greet(tether::Channel& stranger) {
  const std::optional<tether::Parcel> parcel = stranger.receive();
  if (!parcel) return stranger.failure() != 0;
  const Message& hello = parcel->message;
  const std::optional<Name> name = Name::parse(std::as_bytes(std::span(hello.text.get())));
  if (hello.kind != tether::Kind::hello || hello.server != name_.id || hello.token != name_.secret || !name)
    return true;

  Peer& caller = peer(*name);
  if (caller.name != *name || caller.in || caller.status != WEFT_OK) return true;
  if (hello.epoch != wire_version) {
    give_up(caller, fmt::format("it speaks version {}, and this process {}; use one release of weft for both",
                                hello.epoch, wire_version));
    return true;
  }
  if (config_.provider.single_copy != false)
    caller.process = readable_process(stranger.socket(), hello.address, name->id);
  add_to_epoll(stranger.socket(), tether_events, reinterpret_cast<std::uintptr_t>(&caller));
  caller.in.emplace(std::move(stranger));
  serve(caller);
  return true;
}

void Exchange::serve(Peer& peer) {
  if (peer.in) {
    peer.in->flush();
    while (std::optional<tether::Parcel> parcel = peer.in->receive()) {
      const Message& message = parcel->message;
      if (message.kind == tether::Kind::propose) consider(peer, *parcel);
      if (message.kind == tether::Kind::ping) peer.in->send({.kind = tether::Kind::ping});
      if (message.kind == tether::Kind::goodbye) peer.last_frame = message.size_bytes;
    }
    if (peer.in->failure() != 0) part(peer, WEFT_ERROR_PEER_LOST);
  }
  if (peer.out) {
    peer.out->flush();
    while (const std::optional<tether::Parcel> parcel = peer.out->receive()) {
      if (!peer.search || peer.parting) continue;
      if (parcel->message.kind == tether::Kind::reply) on_reply(peer, parcel->message);
      if (parcel->message.kind == tether::Kind::ping && peer.search) ++peer.search->pongs;
    }
    if (peer.out->failure() != 0) part(peer, WEFT_ERROR_PEER_LOST);
  }
}

// What it sent before its end still has to be received. Time in which nobody polled does not count.
bool Exchange::has_parted(Peer& peer, Clock::duration elapsed) {
  Clock::duration& patience = peer.parting.value().patience;
  const bool hung_up = !peer.in || peer.in->failure() != 0;
  if (hung_up && (peer.carrier_in == nullptr || peer.last_frame == peer.frames_in.frames_read())) return true;
  if (hung_up && !peer.last_frame) patience = std::min<Clock::duration>(patience, last_frames_time);
  patience -= std::min<Clock::duration>(elapsed, 2 * sleeping_tick);
  return patience <= Clock::duration::zero();
}

void Exchange::lose(Peer& peer) {
  const Status status = peer.parting.value().status;
  while (status != WEFT_ERROR_MALFORMED && peer.ring_in && listener_.drain(peer)) {
  }
  peer.status = status;
  listener_.on_lost(peer, peer.last_frame.has_value());
  close_inlet(peer);
  peer.ring_out = nullptr;
  peer.frames_out = nullptr;
  peer.outlet.reset();
  peer.search.reset();
  // A forked child may hold a socket open, and with it its place in the set.
  for (std::optional<tether::Channel>* channel : {&peer.in, &peer.out}) {
    if (*channel) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, (*channel)->socket(), nullptr);
    channel->reset();
  }
}

bool Exchange::tick(Clock::time_point now) {
  const Clock::duration elapsed = now - std::exchange(ticked_, now);
  std::array<epoll_event, 64> events;
  const int count = std::max(epoll_wait(epoll_.get(), events.data(), events.size(), 0), 0);
  bool has_callers = false;
  bool worked = false;
  for (const epoll_event& event : std::span(events).first(count)) {
    const std::uint64_t key = event.data.u64;
    has_callers |= key == callers;
    worked |= key != only_wakes;
    if (key > callers) serve(*reinterpret_cast<Peer*>(key));
  }
  // A peer that has ended may have left a call, with records behind it.
  if (has_callers || !unsettled_.empty()) {
    for (const base::Fd* socket : {&ip_listener_, &local_listener_}) accept_all(socket->get());
    strangers_.remove_if([this](tether::Channel& stranger) { return greet(stranger); });
  }
  for (const auto& carrier : carriers_) carrier->tend();

  for (Peer* peer : std::exchange(unsettled_, {})) {
    if (peer->parting && has_parted(*peer, elapsed)) {
      lose(*peer);
    } else if (!peer->parting && peer->search && peer->search->route) {
      connect(*peer, now);
    }
    const bool settled = peer->status != WEFT_OK || (!peer->parting && !peer->search);
    settled ? void(worked = true) : unsettle(*peer);
  }
  return worked;
}

bool Exchange::may_sleep(bool needs_ticks) {
  needs_ticks |= !unsettled_.empty() || Clock::now() < sleepless_until_;
  bool idle = true;
  for (Peer* peer : ring_senders_) {
    RingReader& ring = peer->ring_in.value();
    needs_ticks |= ring.spans_hosts();
    idle &= ring.spans_hosts() ? !ring.has_record() : ring.may_sleep();
  }
  for (const auto& carrier : carriers_) {
    idle &= carrier->may_sleep();
    needs_ticks |= carrier->wait_fds().empty();
  }
  if (idle) {
    // Setting the timer also clears it, and a time of zero stops it.
    const itimerspec once{.it_value = to_timespec(needs_ticks ? sleeping_tick : 0ms)};
    timerfd_settime(timer_.get(), 0, &once, nullptr);
  }
  return idle;
}

}  // namespace weft::courier
