#include "transports/server/switchboard.hpp"

#include "transports/fabric/responder.hpp"
#include "transports/fabric/survey.hpp"
#include "transports/verbs/port.hpp"
#include "transports/verbs/responder.hpp"

namespace weft::server {
namespace {

// The server's own settings decide, or a client could ask for a provider that enforces no keys.
void check_provider(const base::FabricConfig& config, const std::string& provider) {
  for (const fabric::Verdict& verdict : fabric::survey(config)) {
    if (verdict.provider != provider) continue;
    if (verdict.objection.empty()) return;
    base::fail(Errc::no_path, "{} on the server too", verdict.objection);
  }
  base::fail(Errc::no_path, "it lacks that provider, or its FI_PROVIDER or fabric.provider leaves it out");
}

}  // namespace

link::Responder& Switchboard::responder(std::string_view provider, const std::string& host) {
  const std::pair key{std::string(provider), host};
  if (const auto found = responders_.find(key); found != responders_.end()) return *found->second;
  if (responders_.size() == max_responders) {
    base::fail(Errc::limit_exceeded, "it has its limit of {} fabric endpoints", max_responders);
  }
  std::unique_ptr<link::Responder> made;
  if (provider == verbs::provider) {
    made = std::make_unique<verbs::Responder>(verbs::find_port(host));
  } else {
    check_provider(config_, key.first);
    made = std::make_unique<fabric::Responder>(key.first, host, config_);
  }
  return *responders_.emplace(key, std::move(made)).first->second;
}

std::uint64_t Switchboard::open(std::uint64_t identity, link::Responder& responder,
                                std::string_view peer_name, const program::Holdings& holdings) {
  close(identity);
  if (sessions_.size() == max_sessions ||
      (has_sessions(holdings) && counts_.at(&holdings) == max_sessions_of_a_client)) {
    base::fail(Errc::limit_exceeded, "it takes {} queues of one runtime, and {} in all; use fewer",
               max_sessions_of_a_client, max_sessions);
  }
  const std::uint64_t secret = responder.open_session(peer_name, holdings);
  sessions_.emplace(identity, Session{&responder, secret, &holdings});
  ++counts_[&holdings];
  return secret;
}

Switchboard::Sessions::iterator Switchboard::close(Sessions::iterator session) noexcept {
  session->second.responder->close_session(session->second.secret);
  const auto count = counts_.find(session->second.holdings);
  if (--count->second == 0) counts_.erase(count);
  return sessions_.erase(session);
}

void Switchboard::close(std::uint64_t identity, std::uint64_t secret) noexcept {
  const auto found = sessions_.find(identity);
  if (found != sessions_.end() && (secret == 0 || secret == found->second.secret)) close(found);
}

void Switchboard::dismiss(const program::Holdings& holdings) noexcept {
  for (const auto& [key, responder] : responders_) responder->dismiss(holdings);
}

void Switchboard::close_all(const program::Holdings& holdings) noexcept {
  for (auto session = sessions_.begin(); has_sessions(holdings);) {
    session = session->second.holdings == &holdings ? close(session) : std::next(session);
  }
}

}  // namespace weft::server
