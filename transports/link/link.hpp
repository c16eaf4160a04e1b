// One queue's way to one server over one rail, whatever carries it.
#pragma once

#include <optional>

#include "transports/link/carrier.hpp"
#include "transports/link/silence.hpp"
#include "transports/tether/attachments.hpp"

namespace weft::link {

/// The way of small blocking transfers on one region. It closes as soon as any link has a task.
struct Lane {
  std::uint64_t region_id = 0;  ///< 0 while it is closed
  Link* link = nullptr;
  const tether::Attachments* attachments = nullptr;
  Shortcut* shortcut = nullptr;
  std::uint64_t transfers = 0;  ///< each of which is one work request, one doorbell and one round trip
};

/// What a queue shares with its links.
struct Context {
  Clock::duration timeout;
  bool event_driven = false;  ///< whether the application sleeps on the queue's descriptor
  program::TaskList ended{};
  weft_queue_stats stats{};  ///< but for the lane's transfers
  Lane lane{};

  /// Another thread reads the count, as a statistic that orders nothing.
  void count_bytes(std::uint64_t bytes) noexcept {
    std::atomic_ref(stats.wire_bytes).store(stats.wire_bytes + bytes, std::memory_order_relaxed);
  }
};

/// How the server knows a session.
struct SessionName {
  std::uint64_t link = 0;
  std::uint64_t secret = 0;  ///< 0 if there was none, so that nothing can have been sent
};

/// What a link leaves when its session fails.
struct Wreck {
  base::Status status;
  bool rail_is_sound;  ///< the server has refused one task, which has ended
  SessionName session;
  program::TaskList tasks{};  ///< ready to go again, which repeats no atomic
};

/// Belongs to its queue's thread, and never waits.
///
/// It has an endpoint of its own, because closing the endpoint is the only way that every carrier has to
/// take back a buffer. So when the server fails, all that is outstanding on it fails together and nothing
/// else does. The next task opens a new session, which the server starts by closing the old one.
class Link {
 public:
  /// It leaves the tasks that it has finished in `ended`. It is `one_of_several` if other rails can stand in.
  Link(const tether::Attachment& attachment, Opener opener, Context& context, program::TaskList& ended,
       bool one_of_several);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  tether::Tether& tether() const noexcept { return *tether_; }
  bool busy() const noexcept { return tasks_ != 0; }

  /// Takes an admitted task. Nothing is sent before `flush` or `poll`.
  void start(program::Task& task) noexcept;
  /// Sends what the window has room for.
  void flush() noexcept;
  /// Takes answers, sends more, and watches the time. False if nothing happened.
  bool poll() noexcept;
  /// Either of those two may leave one, which must be taken before the link is used again.
  std::optional<Wreck>& wreck() noexcept { return wreck_; }

  /// Leads the context's lane to that region, if it can.
  bool open_lane(std::uint64_t region_id, const tether::Attachments& attachments) noexcept;
  void adopt(program::Task& task) noexcept;

  /// It sends nothing more until the server has closed that session of another rail.
  void outwait(std::size_t rail, SessionName session) noexcept;

  /// Returns for how long the caller may sleep, if it also wakes for `wait_fd`.
  Clock::duration prepare_to_sleep() noexcept;
  /// -1 if there is none.
  int wait_fd() const noexcept { return state_ == State::open ? carrier_->wait_fd() : -1; }

  /// In a forked child: fails every task, and touches nothing that the parent uses.
  void abandon() noexcept;

  // For its carrier.

  const std::string& provider() const noexcept { return provider_; }
  Context& context() const noexcept { return context_; }
  bool is_one_of_several() const noexcept { return one_of_several_; }

  /// False if it is malformed.
  bool on_reply(std::span<const std::byte> reply) noexcept;
  void on_sent(Request& request) noexcept;

  /// For a one-sided part that Attachment::begin_one_sided has let through. If that refuses, the lease has
  /// just ended, which the next look at the task finds.
  void begin_part(program::Task& task, std::uint64_t length) noexcept {
    context_.stats.round_trips += nothing_in_flight();
    ++context_.stats.one_sided;
    context_.count_bytes(length);
    ++task.parts;
    ++parts_;
  }
  void end_part(program::Task& task, bool wrote) noexcept;
  void lose_part(program::Task& task, bool may_have_written) noexcept;

 private:
  enum class State { closed, dialling, opening, meeting, open };

  // connect.cpp
  bool connect() noexcept;
  void request_session();
  bool has_outwaited() noexcept;
  void watch_silence() noexcept;
  void fail(base::Status status, program::Task* culprit = nullptr) noexcept;
  void hang_up() noexcept;
  void close() noexcept;
  void salvage(Wreck& wreck) noexcept;
  void take_back(program::Task& task, bool may_have_written) noexcept;

  bool nothing_in_flight() const noexcept { return window_->unanswered == 0 && parts_ == 0; }

  // datapath.cpp
  bool cut_next() noexcept;
  bool send(Request& request) noexcept;
  bool went(Offer offer) noexcept;
  void enqueue(program::Task& task) noexcept;
  void review(program::Task& task) noexcept;

  const std::shared_ptr<tether::Tether> tether_;
  std::size_t tasks_ = 0;
  std::unique_ptr<Carrier> carrier_;
  std::unique_ptr<Window> window_;

  const std::string provider_;
  const Opener opener_;
  Context& context_;
  program::TaskList& ended_;
  const bool one_of_several_;

  State state_ = State::closed;
  SessionName session_;
  std::uint64_t generation_ = 0;  // the tether's, when the session was asked for
  bool event_driven_ = false;     // likewise the context's
  bool stalled_ = false;
  std::shared_ptr<tether::Call> call_;
  std::optional<Wreck> wreck_;

  std::array<SessionName, tether::Attachments::max_rails> outwaited_{};
  unsigned outwaiting_ = 0;  // a bit for each of those that may still be open

  program::TaskList backlog_;
  Silence silence_;

  // An adapter completes one-sided parts while its server is frozen. So while a request is unanswered, only
  // the parts that may stand in its way are a sign of life.
  std::size_t parts_ = 0;
  std::size_t parts_ahead_ = 0;
  bool overtaken_ = false;
};

}  // namespace weft::link
