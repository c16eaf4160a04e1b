#include "transports/server/switchboard.hpp"

namespace weft::server {

fabric::Responder& Switchboard::responder(std::string_view provider, const std::string& host) {
  const std::pair key{std::string(provider), host};
  if (responders_.size() == max_responders && !responders_.contains(key)) {
    base::fail(Errc::limit_exceeded, "the memory server has its limit of {} fabric endpoints",
               max_responders);
  }
  return responders_.try_emplace(key, key.first, host, strict_registration_).first->second;
}

std::uint64_t Switchboard::open(std::uint64_t link, fabric::Responder& responder, std::string_view peer_name,
                                const program::Holdings& holdings) {
  close(link);
  if (sessions_.size() == max_sessions) {
    base::fail(Errc::limit_exceeded, "the memory server has its limit of {} sessions; use fewer queues",
               max_sessions);
  }
  const std::uint64_t secret = responder.open_session(peer_name, holdings);
  sessions_.emplace(link, Session{&responder, secret, &holdings});
  ++counts_[&holdings];
  return secret;
}

Switchboard::Sessions::iterator Switchboard::close(Sessions::iterator session) noexcept {
  session->second.responder->close_session(session->second.secret);
  const auto count = counts_.find(session->second.holdings);
  if (--count->second == 0) counts_.erase(count);
  return sessions_.erase(session);
}

void Switchboard::close(std::uint64_t link) noexcept {
  if (const auto found = sessions_.find(link); found != sessions_.end()) close(found);
}

void Switchboard::close_all(const program::Holdings& holdings) noexcept {
  for (auto session = sessions_.begin(); has_sessions(holdings);) {
    session = session->second.holdings == &holdings ? close(session) : std::next(session);
  }
}

}  // namespace weft::server
