// A primary's end of the connection to one follower.
#pragma once

#include <deque>
#include <optional>

#include "base/memory_source.hpp"
#include "transports/mirror/log.hpp"
#include "transports/mirror/receipts.hpp"
#include "transports/program/executor.hpp"

namespace weft::mirror {

/// It first copies the memory, piece by piece between the holders' writes, and all of them go in the one
/// order in which they were made.
class Feed {
 public:
  /// What the feeds of one chunk share.
  struct Source {
    program::Memory memory;
    int epoll;
    void* owner;                              ///< as for a Stream
    std::function<std::string()> provider{};  ///< that holders are likely to ask the follower for
    Marker marker{};
    Receipts receipts{};
  };

  /// With no intake it is broken from the start.
  Feed(const base::Follower& follower, Source& source);

  const std::string& follower() const noexcept { return follower_; }
  base::FeedReport report() const;

  /// Whether the follower may take the primary's place. It is then waited for, even if the feed is broken,
  /// until the service has given it up.
  bool is_binding() const noexcept { return binding_; }
  /// Whether writes go to it, and wait for it.
  bool takes_writes() const noexcept { return binding_ || stage_ == Stage::copying; }
  /// Whether `advance` has work that no event will announce.
  bool is_restless() const noexcept { return stage_ < Stage::whole; }
  bool is_broken() const noexcept { return stage_ == Stage::broken; }

  Mark sent() const noexcept { return sent_; }
  Mark confirmed() const noexcept { return confirmed_; }

  void send(const Log& log, Mark mark);
  /// A copy begins only once the server `sees_all_writes`. False unless anything was sent or confirmed.
  bool advance(bool sees_all_writes, bool readable);

 private:
  enum class Stage { waiting, greeting, copying, whole, broken };

  void dial();
  bool take_confirmations();
  void copy_receipts();
  bool copy_piece();
  void break_off(std::string_view why);

  Source& source_;
  const std::string follower_;
  std::optional<base::Descriptor> intake_;
  std::size_t next_rail_ = 0;
  std::optional<Stream> stream_;
  Stage stage_ = Stage::waiting;
  bool binding_;
  bool unflushed_ = false;
  Mark greeting_ = 0;
  Mark sent_ = 0;
  Mark confirmed_ = 0;
  Clock::time_point heard_{};  // or began to wait
  std::uint64_t copied_bytes_ = 0;
  std::deque<Mark> pieces_;  // that are not confirmed
  Log piece_;
};

}  // namespace weft::mirror
