// Agreeing on a way for records. The sender proposes each in turn: a ring, native verbs, libfabric's
// providers.
#include <sys/epoll.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "transports/courier/exchange.hpp"
#include "transports/fabric/survey.hpp"
#include "transports/mapped/mapping.hpp"
#include "transports/verbs/port.hpp"

namespace weft::courier {
namespace {

using namespace std::chrono_literals;
using tether::Message;

enum Candidate : std::size_t { ring, native_verbs, first_provider };

constexpr auto ping_period = 100ms;
// Far longer than a store takes to leave a processor.
constexpr auto settling_time = 1ms;

Ring::Wake waker(std::optional<tether::Channel>& channel) {
  return [&channel] {
    if (channel && !channel->has_unsent()) channel->send({.kind = tether::Kind::wake});
  };
}

}  // namespace

void Exchange::open(Peer& peer) {
  if (peer.outlet || peer.search) return;
  watch(peer);
  if (peer.parting) return;
  peer.search = std::make_unique<Contact::Search>();
  propose(peer);
}

bool Exchange::shares_memory_with(const Peer& peer) const noexcept {
  if (peer.name.id == name_.id) return true;
  return config_.transport.value_or(Path::mapped) == Path::mapped &&
         (peer.name.host == name_.host || (!config_.provider.pool.empty() && mapped::can_evict()));
}

// Empty if that candidate is not to be tried. Throws Errc::not_found after the last.
std::string Exchange::provider_of(std::size_t candidate) {
  const std::optional<Path> forced = config_.transport;
  if (candidate == native_verbs) {
    const bool wanted =
        forced ? forced == Path::verbs : verbs::has_adapters() && !fabric::is_asked_for(config_.fabric);
    return wanted ? std::string(verbs::provider) : "";
  }
  if (!providers_) {
    providers_.emplace();
    if (forced.value_or(Path::fabric) == Path::fabric) {
      for (const fabric::Verdict& verdict : fabric::survey(config_.fabric)) {
        if (verdict.objection.empty()) providers_->push_back(verdict.provider);
      }
    }
  }
  if (candidate - first_provider < providers_->size()) return (*providers_)[candidate - first_provider];
  if (forced.value_or(Path::fabric) != Path::fabric)
    base::fail(Errc::not_found, "the transport is set to {}", base::name_of(forced.value()));
  base::fail(Errc::not_found, "libfabric has no {}provider that FI_PROVIDER and fabric.provider allow",
             providers_->empty() ? "" : "other ");
}

Carrier& Exchange::carrier_for(const std::string& provider) {
  if (const auto found = carrier_of_provider_.find(provider); found != carrier_of_provider_.end())
    return *found->second;
  std::unique_ptr<Carrier> carrier =
      provider == verbs::provider ? open_verbs_carrier(name_.address())
                                  : open_fabric_carrier(provider, name_.address(), config_.fabric, waitable_);
  if (waitable_) {
    for (const int fd : carrier->wait_fds()) add_to_epoll(fd, EPOLLIN, 0);
  }
  carrier_of_provider_.emplace(provider, carrier.get());
  return *carriers_.emplace_back(std::move(carrier));
}

void Exchange::propose(Peer& peer) {
  Contact::Search& search = *peer.search;
  try {
    if (search.candidate == ring && shares_memory_with(peer)) return propose_ring(peer);
    search.candidate = std::max<std::size_t>(search.candidate, native_verbs);
    std::string provider;
    while ((provider = provider_of(search.candidate)).empty()) ++search.candidate;
    search.carrier = &carrier_for(provider);
    Message proposal{.kind = tether::Kind::propose};
    proposal.provider.set(provider);
    peer.out.value().send(proposal);
  } catch (const Error& error) {
    if (search.candidate < first_provider || error.code() != Errc::not_found)
      return reject(peer, error.what());
    give_up(peer, search.objections + error.what());
  }
}

// A file that comes along can be mapped whenever the peer gets to it, so records need not wait for a reply.
void Exchange::propose_ring(Peer& peer) {
  RingMemory memory = rings_.lease(config_.provider.ring_bytes);
  base::Fd file = std::move(memory.file);
  Message proposal{.kind = tether::Kind::propose};
  proposal.text.set(memory.name);
  peer.search->ring = std::make_unique<RingWriter>(std::move(memory), config_.provider.ring_bytes,
                                                   peer.name.host != name_.host, waker(peer.out));
  const bool has_file = static_cast<bool>(file);
  peer.out.value().send(proposal, std::move(file));
  if (has_file) settle(peer, std::move(peer.search->ring));
}

void Exchange::on_reply(Peer& peer, const Message& reply) {
  Contact::Search& search = *peer.search;
  if (reply.status != WEFT_OK) return reject(peer, "the peer says: " + base::printable(reply.text.get()));
  if (search.ring) return settle(peer, std::move(search.ring));
  if (search.carrier == nullptr || search.route) return part(peer, WEFT_ERROR_MALFORMED);
  try {
    search.session = reply.session;
    search.route = search.carrier->open(reply.text.get(), reply.session);
    unsettle(peer);
  } catch (const Error& error) {
    reject(peer, error.what());
  }
}

// A connection needs the peer's calls too, so only the time in which it answers pings counts.
void Exchange::connect(Peer& peer, Clock::time_point now) {
  Contact::Search& search = *peer.search;
  try {
    if (search.route->is_connected())
      return settle(peer, std::make_unique<FrameWriter>(std::move(search.route), search.session));
  } catch (const Error& error) {
    return reject(peer, error.what());
  }
  if (search.pongs * ping_period > config_.timeout) {
    return reject(peer, "its tether answers, but the fabric gives no connection; check the firewall");
  }
  if (now - search.pinged > ping_period && search.pings == search.pongs) {
    peer.out.value().send({.kind = tether::Kind::ping});
    search.pinged = now;
    ++search.pings;
  }
}

void Exchange::reject(Peer& peer, std::string_view objection) {
  const Contact::Search& last = *peer.search;
  *peer.search = {.candidate = last.candidate + 1,
                  .objections = fmt::format("{}{}; ", last.objections, objection),
                  .fell_back = last.fell_back || last.candidate < first_provider};
  propose(peer);
}

void Exchange::settle(Peer& peer, std::unique_ptr<Outlet> outlet) {
  if (peer.search->fell_back && !std::exchange(has_warned_, true)) {
    base::log(base::LogLevel::warning, "a slower path leads to {}: {}", peer.name.text(),
              std::string_view(peer.search->objections).substr(0, peer.search->objections.size() - 2));
  }
  peer.ring_out = dynamic_cast<RingWriter*>(outlet.get());
  peer.frames_out = dynamic_cast<FrameWriter*>(outlet.get());
  peer.outlet = std::move(outlet);
  peer.search.reset();
}

void Exchange::consider(Peer& peer, tether::Parcel& proposal) {
  const std::string provider(proposal.message.provider.get());
  const bool awaits_reply = !provider.empty() || !proposal.message.text.get().empty();
  Message reply{.kind = tether::Kind::reply};
  close_inlet(peer);
  try {
    if (provider.empty()) {
      adopt_ring(peer, proposal);
    } else {
      Carrier& carrier = carrier_for(provider);
      reply.text.set(carrier.name());
      reply.session = peer.session_in = base::random_u64();
      carrier.admit(peer.session_in);
      peer.carrier_in = &carrier;
      by_session_.emplace(peer.session_in, &peer);
    }
  } catch (const Error& error) {
    if (!awaits_reply) give_up(peer, error.what());
    reply.status = base::status_of(base::code_of(error));
    reply.text.set(error.what());
  }
  if (awaits_reply) peer.in.value().send(reply);
}

void Exchange::adopt_ring(Peer& peer, tether::Parcel& proposal) {
  RingMemory memory;
  if (const std::string name(proposal.message.text.get()); !name.empty()) {
    memory = rings_.attach(name);
  } else {
    // The kernel drops a descriptor that the receiver has no room for.
    if (!proposal.fd) base::fail_system("receive the peer's ring", EMFILE);
    std::uint64_t page_bytes = 0;
    const auto mapping =
        std::make_shared<mapped::Mapping>(mapped::Mapping::of_segment(proposal.fd.get(), true, page_bytes));
    memory = {mapping->bytes(), mapping};
  }
  RingReader& reader = peer.ring_in.emplace(std::move(memory), peer.name.host != name_.host, waker(peer.in));
  ring_senders_.push_back(&peer);
  if (!waitable_ || reader.spans_hosts()) return;
  reader.allow_sleep();
  sleepless_until_ = Clock::now() + settling_time;
}

void Exchange::close_inlet(Peer& peer) {
  std::erase(ring_senders_, &peer);
  peer.ring_in.reset();
  if (Carrier* carrier = std::exchange(peer.carrier_in, nullptr)) {
    by_session_.erase(peer.session_in);
    carrier->dismiss(peer.session_in);
  }
}

}  // namespace weft::courier
