// A chunk's part in a mirror or a move: it is the primary, which serves holders and feeds followers, or a
// follower.
#pragma once

#include <list>

#include "transports/mirror/feed.hpp"
#include "transports/mirror/intake.hpp"

namespace weft::mirror {

/// Belongs to the server's thread.
///
/// A primary answers a request once its followers have confirmed every write so far. It answers without
/// asking them only while it has their promise not to take its place, and so one that has been replaced
/// answers nothing.
class Replica final : program::Primary, program::Coherence, program::Persistence {
 public:
  /// It puts itself among the `active` whenever `advance` is due.
  Replica(const program::Memory& memory, int epoll, std::vector<Replica*>& active);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  ~Replica() = default;

  /// What a holder's requests run on.
  program::Memory memory(bool writable) noexcept;

  /// Feeds that are not named end. No copy begins while anything holds `bypass`.
  void lead(const std::vector<base::Follower>& followers, std::weak_ptr<void> bypass,
            std::function<std::string()> provider);
  void report(std::vector<base::FeedReport>& reports) const;

  /// It refuses every request until it leads again.
  void step_down() noexcept { serving_ = false; }
  /// Whether its followers have all that it has. Throws weft::Error if one that must never will.
  bool is_drained() const;
  /// Ends its feeds and its intake. Returns the time until which its last primary may be serving.
  Clock::time_point disconnect() noexcept;
  void take_feed(base::Fd socket);
  /// For good: the replies that still wait for followers are taken back.
  void close() noexcept;

  /// False unless anything was sent or confirmed.
  bool advance(bool readable);
  bool is_restless() const noexcept;
  bool is_serving() const noexcept override { return serving_; }

 private:
  program::Range recall(const program::wire::Once& once) const noexcept override;
  bool can_remember() noexcept override;
  void remember(const program::wire::Once& once, program::Range answer) noexcept override;
  program::Clearance commit() noexcept override;

  void publish(program::Range range) const noexcept override;
  void refresh(program::Range /*range*/) const noexcept override {}
  base::Status atomic(const program::AtomicCall& call, std::uint64_t& previous) noexcept override;
  base::Status persist(program::Range range) const noexcept override;

  void broadcast();
  void count_confirmations() noexcept;

  Feed::Source source_;
  std::vector<Replica*>& active_;
  bool serving_ = true;
  std::weak_ptr<void> bypass_;
  std::list<Feed> feeds_;
  std::optional<Intake> intake_;
  Clock::time_point promised_until_{};

  mutable Log log_;  // of the request in hand
  Mark last_sent_ = 0;
  Mark last_write_ = 0;
  const std::shared_ptr<program::Confirmed> confirmed_ = std::make_shared<program::Confirmed>();
};

}  // namespace weft::mirror
