#include "transports/server/replicas.hpp"

#include <sys/epoll.h>

#include "base/log.hpp"

namespace weft::server {

Replicas::Replicas() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) base::fail_system("make an epoll set");
}

const std::shared_ptr<mirror::Replica>& Replicas::of(const Chunk& chunk) {
  if (!replicas_.contains(&chunk))
    replicas_.emplace(&chunk,
                      Entry{std::make_shared<mirror::Replica>(chunk.memory(true), epoll_.get(), active_)});
  return replicas_.at(&chunk).replica;
}

void Replicas::remove(const Chunk& chunk) noexcept {
  refuse_feed(chunk);
  const auto entry = replicas_.extract(&chunk);
  if (!entry) return;
  entry.mapped().replica->close();
  std::erase(active_, entry.mapped().replica.get());
}

base::Token Replicas::await_feed(const Chunk& chunk) {
  refuse_feed(chunk);
  const base::Token token = base::Token::random();
  replicas_.at(&chunk).invitation = token;
  invitations_.emplace(token, &chunk);
  return token;
}

void Replicas::refuse_feed(const Chunk& chunk) noexcept {
  const auto found = replicas_.find(&chunk);
  if (found == replicas_.end()) return;
  if (const auto token = std::exchange(found->second.invitation, std::nullopt)) invitations_.erase(*token);
}

void Replicas::take_feed(const base::Token& token, std::uint64_t size_bytes, base::Fd socket) {
  const auto found = invitations_.find(token);
  if (found == invitations_.end() || found->second->memory(false).bounds.size != size_bytes)
    base::fail(Errc::lease_ended, "no copy awaits this feed");
  const Chunk& chunk = *found->second;
  refuse_feed(chunk);
  of(chunk)->take_feed(std::move(socket));
}

std::vector<base::FeedReport> Replicas::reports() const {
  std::vector<base::FeedReport> reports;
  for (const auto& [chunk, entry] : replicas_) entry.replica->report(reports);
  return reports;
}

bool Replicas::advance() noexcept {
  if (empty()) return false;
  bool worked = false;
  std::sort(active_.begin(), active_.end(), std::less<>());
  active_.erase(std::unique(active_.begin(), active_.end()), active_.end());
  for (mirror::Replica* replica : active_) worked |= advance(*replica, false);

  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0)))
    worked |= advance(*static_cast<mirror::Replica*>(event.data.ptr), true);
  std::erase_if(active_, [](const mirror::Replica* replica) { return !replica->is_restless(); });
  if (worked) worked_ = Clock::now();
  return worked;
}

// Its peer sees the connection end, and the service then gives up one of the two.
bool Replicas::advance(mirror::Replica& replica, bool readable) noexcept try {
  return replica.advance(readable);
} catch (const std::exception& error) {
  base::log(base::LogLevel::error, "the memory server gives up a copy: {}", error.what());
  replica.close();
  return true;
}

}  // namespace weft::server
