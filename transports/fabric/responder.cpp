#include "transports/fabric/responder.hpp"

#include <algorithm>

#include "base/secret.hpp"
#include "transports/fabric/provider.hpp"

namespace weft::fabric {
namespace {

namespace wire = program::wire;

// A client that stalls in the middle of a request holds one until its session is closed.
constexpr std::size_t request_buffers = 128;

}  // namespace

Responder::Responder(const std::string& provider, const std::string& host, const base::FabricConfig& config)
    : request_memory_(mapped::Mapping::anonymous(request_buffers * wire::frame_bytes)),
      endpoint_(std::in_place, provider, host, config.strict_registration, Waiting::on_descriptor),
      receivers_(std::in_place, *endpoint_, request_memory_.bytes()),
      software_(is_software(provider)) {}

// The memory that the endpoint may still use goes after it.
Responder::~Responder() {
  endpoint_->halt();
  for (Session& session : sessions_) session.registration = {};
  receivers_->unregister();
  endpoint_.reset();
}

link::Key Responder::open_key(const program::Memory& memory, const program::Holdings& /*holdings*/) {
  if (software_ && !Library::get().removal_disconnects) return {};
  if (!keys_are_cached_) keys_are_cached_ = !software_ && endpoint_->caches_registrations();
  if (*keys_are_cached_) {
    return {.refusal =
                "cannot take a key back from libfabric's registration cache; start it with "
                "FI_MR_CACHE_MAX_COUNT=0"};
  }
  const auto made = std::make_shared<Registration>(
      endpoint_->register_target({memory.base, memory.bounds.size}, memory.bounds.writable));
  return {made, made->key(), made->address()};
}

std::uint64_t Responder::open_session(std::string_view peer_name, const program::Holdings& holdings) {
  // Closing a second session at one address would cut the first one's connection.
  const std::string address = endpoint_->significant_part(peer_name);
  const auto taken = [&](const auto& entry) { return entry.second->peer_name == address; };
  if (std::any_of(open_.begin(), open_.end(), taken)) {
    base::fail(Errc::peer_lost, "another session has the client's fabric address");
  }

  std::list<Session> made(1);
  Session& session = made.front();
  session.peer_name = address;
  session.holdings = &holdings;
  session.registration = endpoint_->register_buffers(session.memory.bytes());
  for (Reply& reply : session.slots) {
    reply.role = Context::Role::send;
    reply.session = &session;
    reply.frame = session.memory.bytes().subspan(session.idle.size() * wire::frame_bytes, wire::frame_bytes);
    session.idle.push_back(&reply);
  }
  unsent_.reserve((open_.size() + 1) * Session::replies);
  session.peer = endpoint_->insert(peer_name);

  const std::uint64_t secret = base::random_u64();
  open_.emplace(secret, &session);
  sessions_.splice(sessions_.end(), made);
  return secret;
}

void Responder::close_session(std::uint64_t secret) noexcept {
  const auto entry = open_.extract(secret);
  if (!entry) return;
  Session& session = *entry.mapped();
  session.holdings = nullptr;
  parked_count_ -= session.parked.size();
  session.parked.clear();
  if (endpoint_->has_connections()) endpoint_->remove(session.peer);
  std::erase_if(unsent_, [&](Reply* reply) {
    if (reply->session == &session) session.idle.push_back(reply);
    return reply->session == &session;
  });
  drop_if_done(session);
}

void Responder::drop_if_done(Session& session) noexcept {
  if (session.holdings != nullptr || session.idle.size() != Session::replies) return;
  if (!endpoint_->has_connections()) endpoint_->remove(session.peer);
  sessions_.remove_if([&](const Session& other) { return &other == &session; });
}

bool Responder::collect() noexcept {
  arrived_count_ = endpoint_->poll(arrived_);
  return arrived_count_ != 0;
}

void Responder::answer() noexcept {
  if (!unsent_.empty()) std::erase_if(unsent_, [this](Reply* reply) { return try_send(*reply); });
  for (const Completion& completion : std::span(arrived_).first(std::exchange(arrived_count_, 0))) {
    if (completion.context == nullptr) continue;
    if (completion.context->role == Context::Role::receive) {
      serve(receivers_->take(completion));
    } else {
      // A reply that failed needs nothing more: its client has lost the connection too.
      auto& reply = static_cast<Reply&>(*completion.context);
      reply.session->idle.push_back(&reply);
      drop_if_done(*reply.session);
    }
  }
  if (parked_count_ != 0) serve_parked();
  receivers_->post_idle();
}

void Responder::serve(std::span<const std::byte> request) noexcept {
  wire::Header header{};
  if (!wire::Reader(request).read(&header)) return;
  const auto found = open_.find(header.session);
  if (found == open_.end()) return;
  Session& session = *found->second;
  if (!session.idle.empty() && session.parked.empty()) return reply_to(request, session);
  // Only a client that ignores its window finds no place. Its request is dropped, and not applied.
  if (session.parked.size() == wire::window) return;
  session.parked.emplace_back(request.begin(), request.end());
  ++parked_count_;
}

void Responder::serve_parked() noexcept {
  for (Session& session : sessions_) {
    for (; !session.parked.empty() && !session.idle.empty(); session.parked.pop_front(), --parked_count_)
      reply_to(session.parked.front(), session);
  }
}

void Responder::reply_to(std::span<const std::byte> request, Session& session) noexcept {
  Reply& reply = *session.idle.back();
  session.idle.pop_back();
  reply.size_bytes = workbench_.serve(request, *session.holdings, reply.frame);
  reply.clearance = workbench_.take_clearance();
  if (!try_send(reply)) unsent_.push_back(&reply);
}

bool Responder::try_send(Reply& reply) noexcept {
  if (reply.clearance.is_pending()) return false;
  Session& session = *reply.session;
  bool completes = false;
  const ssize_t result = endpoint_->send(reply.clearance.release(reply.frame.first(reply.size_bytes)),
                                         session.registration.descriptor(), session.peer, reply, completes);
  if (result == -FI_EAGAIN) return false;
  if (!completes) session.idle.push_back(&reply);
  return true;
}

}  // namespace weft::fabric
