#include "transports/server/peer.hpp"

#include <fcntl.h>

#include "transports/tether/socket.hpp"

namespace weft::server {

using tether::Kind;
using tether::Message;

Peer::Peer(base::Fd socket, std::uint64_t server, Registry& registry, Switchboard& switchboard,
           Replicas& replicas)
    : channel_(std::move(socket)),
      server_(server),
      registry_(registry),
      switchboard_(switchboard),
      replicas_(replicas),
      greeting_deadline_(Clock::now() + greeting_grace) {}

Peer::~Peer() {
  switchboard_.close_all(holdings_);
  while (!holds_.empty()) detach(holds_.begin()->first);
  switchboard_.dismiss(holdings_);
}

void Peer::serve() {
  // A bounded turn, so that one talkative client does not hold up the rest.
  constexpr int turn = 64;
  channel_.flush();
  for (int served = 0; served < turn && !channel_.has_unsent() && !turned_away_; ++served) {
    const std::optional<tether::Parcel> parcel = channel_.receive();
    if (!parcel) break;
    handle(parcel->message);
  }
}

void Peer::handle(const Message& request) {
  tether::Parcel reply{{.kind = Kind::reply, .call = request.call, .handle = request.handle}};
  // What follows is no message, whether the feed is taken or not.
  turned_away_ = request.kind == Kind::feed;
  try {
    if (request.server != server_) {
      base::fail(Errc::peer_lost, "the region's memory server is gone, and another has its address");
    }
    switch (request.kind) {
      case Kind::ping: break;
      case Kind::attach: attach(request, reply); break;
      case Kind::detach: detach(request.handle); break;
      case Kind::feed: become_feed(request); break;
      case Kind::open_session: open_session(request, reply.message); break;
      case Kind::close_session:
        switchboard_.close(request.link, request.session);
        reply.message.session = request.session;
        break;
      default: base::fail(Errc::unsupported, "the memory server does not know this request; upgrade it");
    }
  } catch (const Error& error) {
    reply.message.status = base::status_of(base::code_of(error));
    reply.message.text.set(fmt::format("the memory server says: {}", error.what()));
  }
  if (request.call != 0) channel_.send(reply.message, std::move(reply.fd));
}

// On the address at which this client reached the server, which the client can therefore reach.
link::Responder& Peer::responder(const Message& request) {
  const tether::Address local = tether::Address::of(channel_.socket());
  if (local.is_local()) base::fail(Errc::unsupported, "a fabric session needs a tether over IP");
  link::Responder& chosen = switchboard_.responder(request.provider.get(), local.host());
  chosen.admit(holdings_);
  return chosen;
}

// Memory that cannot be registered can still be served by requests.
link::Key Peer::open_key(link::Responder& chosen, const Chunk& chunk, bool writable) {
  if (!switchboard_.gives_keys() || !chunk.allows_keys(chosen.has_adapter())) return {};
  try {
    return chosen.open_key(chunk.memory(writable), holdings_);
  } catch (const Error& error) {
    return {.refusal = error.what()};
  }
}

void Peer::attach(const Message& request, tether::Parcel& reply) {
  Hold hold{.grant = registry_.find(request.token), .mapped = (request.flags & Message::map) != 0};
  if (!hold.grant) base::fail(Errc::lease_ended, "the lease has ended");
  greeting_deadline_.reset();
  if (request.epoch != hold.grant->chunk->epoch())
    base::fail(Errc::stale_epoch, "the region's descriptor is out of date");
  if (holds_.contains(request.handle)) base::fail(Errc::malformed, "the handle is in use");
  if (holds_.size() == max_holds)
    base::fail(Errc::limit_exceeded, "a client holds at most {} regions", max_holds);

  Chunk& chunk = *hold.grant->chunk;
  const base::Ordering ordering = chunk.ordering();
  if (ordering == base::Ordering::none) {
    hold.bypass = chunk.bypass();
  } else {
    hold.replica = replicas_.of(chunk);
    if (hold.mapped || (request.flags & Message::ordered) == 0 || !hold.replica->is_serving())
      base::fail(Errc::stale_epoch, "the region's descriptor is out of date");
  }
  const bool writable = hold.grant->writable && (request.flags & Message::writable) != 0;
  const program::Memory memory = hold.replica ? hold.replica->memory(writable) : chunk.memory(writable);
  Message& answer = reply.message;
  if (!hold.mapped) {
    link::Responder& chosen = responder(request);
    // With no key to outwait, a move ends sooner.
    if (ordering != base::Ordering::moving) hold.key = open_key(chosen, chunk, writable && !hold.replica);
    hold.key_stops_transfers = chosen.has_adapter();
    holdings_.emplace(request.handle, memory);
  } else if (!tether::Address::of(channel_.socket()).is_local()) {
    base::fail(Errc::unsupported, "this memory cannot be mapped");
  } else {
    reply.fd = chunk.share(*hold.grant, writable);
  }

  answer.flags = (writable ? Message::writable : 0) | (hold.key.registration ? Message::keyed : 0);
  answer.size_bytes = memory.bounds.size;
  answer.page_bytes = static_cast<std::uint32_t>(chunk.page_bytes());
  answer.node = chunk.node();
  answer.terms = chunk.terms(*hold.grant);
  answer.key = hold.key.value;
  answer.address = hold.key.address;
  answer.text.set(hold.key.refusal);
  hold.grant->holders.insert({this, request.handle});
  holds_.emplace(request.handle, std::move(hold));
}

void Peer::detach(std::uint32_t handle) noexcept {
  const auto hold = holds_.extract(handle);
  if (!hold) return;
  hold.mapped().grant->holders.erase({this, handle});
  holdings_.erase(handle);
  revoked_.erase(handle);
}

void Peer::become_feed(const Message& request) {
  replicas_.take_feed(request.token, request.size_bytes,
                      base::Fd(fcntl(channel_.socket(), F_DUPFD_CLOEXEC, 0)));
  // The holders will come all at once, and should not have to wait for an endpoint.
  if (!request.provider.get().empty())
    switchboard_.responder(request.provider.get(), tether::Address::of(channel_.socket()).host());
}

void Peer::open_session(const Message& request, Message& reply) {
  if (greeting_deadline_) base::fail(Errc::lease_ended, "the client holds no lease here");
  link::Responder& chosen = responder(request);
  reply.text.set(chosen.name());
  reply.session = switchboard_.open(request.link, chosen, request.text.get(), holdings_);
}

void Peer::revoke(std::uint32_t handle, const Waiter& waiter) {
  channel_.send({.kind = Kind::revoked, .handle = handle});
  Hold& hold = holds_.at(handle);
  hold.bypass.reset();
  // A mapping cannot be taken away, so its memory stays set aside until the holder lets go or dies.
  if (hold.mapped) return;
  if (!hold.key.registration || !switchboard_.has_sessions(holdings_)) return detach(handle);

  // In software, closing the key now would stop no transfer under way. And the next one would break the
  // client's connection, in the midst of its work on other regions.
  holdings_.erase(handle);
  hold.waiter = waiter;
  revoked_.emplace(handle, Clock::now() + revocation_grace);
}

std::optional<Clock::time_point> Peer::deadline() const noexcept {
  std::optional<Clock::time_point> earliest = greeting_deadline_;
  for (const auto& [handle, time] : revoked_) earliest = std::min(earliest.value_or(time), time);
  return earliest;
}

void Peer::expire(Clock::time_point now) {
  if (deadline().value_or(Clock::time_point::max()) > now) return;
  turned_away_ = greeting_deadline_.has_value();
  const auto stops_itself = [&](const auto& entry) { return holds_.at(entry.first).key_stops_transfers; };
  if (!std::all_of(revoked_.begin(), revoked_.end(), stops_itself)) {
    switchboard_.close_all(holdings_);
    channel_.send({.kind = Kind::sessions_cut});
  }
  while (!revoked_.empty()) detach(revoked_.begin()->first);
}

}  // namespace weft::server
