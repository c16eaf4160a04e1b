// The client's side of the fabric path: one queue's way to one server.
#pragma once

#include <memory>
#include <string>

#include "base/config.hpp"
#include "transports/clock.hpp"
#include "transports/program/task.hpp"

namespace weft::tether {
class Tether;
struct Call;
}  // namespace weft::tether

namespace weft::fabric {

class PinTable;
struct Completion;
struct Request;
struct Session;
struct Transfer;

/// What a queue shares with its links.
struct LinkContext {
  const base::FabricConfig& config;
  const PinTable& pins;
  Clock::duration timeout;
  bool event_driven = false;  ///< whether the application sleeps on the queue's descriptor
  program::TaskList ended{};  ///< where links leave the tasks that they have finished
  weft_queue_stats stats{};
};

/// Belongs to its queue's thread, and never waits.
///
/// It has an endpoint of its own, because closing the endpoint is the only way that every provider has to
/// take back a buffer. So when the server fails, all that is outstanding on it fails together and nothing
/// else does. The next task opens a new session, which the server starts by closing the old one.
class Link {
 public:
  Link(std::shared_ptr<tether::Tether> tether, std::string_view provider, LinkContext& context);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  bool reaches(const tether::Attachment& attachment) const noexcept;
  /// Whether its server is gone and nothing waits for it.
  bool is_obsolete() const noexcept;
  bool busy() const noexcept { return tasks_ != 0; }

  /// Takes an admitted task. Nothing is sent before `flush` or `poll`.
  void start(program::Task& task) noexcept;
  /// Sends what the window has room for.
  void flush() noexcept;
  /// Takes answers, sends more, and watches the time. False if nothing happened.
  bool poll() noexcept;

  /// Returns for how long the caller may sleep, if it also wakes for `wait_fd`.
  Clock::duration prepare_to_sleep() noexcept;
  /// -1 if there is none.
  int wait_fd() const noexcept;

  /// In a forked child: fails every task, and touches nothing that the parent uses.
  void abandon() noexcept;

 private:
  enum class State { closed, dialling, opening, open };

  // connect.cpp
  bool connect() noexcept;
  void request_session();
  void adopt_session();
  void watch_silence() noexcept;
  void fail(base::Status status) noexcept;
  void hang_up() noexcept;
  void close() noexcept;
  void fail_tasks(base::Status status) noexcept;

  // datapath.cpp
  bool cut_next() noexcept;
  bool send(Request& request) noexcept;
  bool handle(const Completion& completion) noexcept;
  bool handle_reply(std::span<const std::byte> reply) noexcept;
  void enqueue(program::Task& task) noexcept;
  void dequeue() noexcept;
  void review(program::Task& task) noexcept;

  // one_sided.cpp
  bool goes_one_sided(const program::Task& task) const noexcept;
  bool cut_one_sided(program::Task& task) noexcept;
  void finish_one_sided(Transfer& transfer) noexcept;

  const std::shared_ptr<tether::Tether> tether_;
  const std::string provider_;
  LinkContext& context_;
  const std::uint64_t identity_;
  const bool software_;
  const std::uint64_t one_sided_min_bytes_;

  State state_ = State::closed;
  std::uint64_t generation_ = 0;  // the tether's, when the session was asked for
  bool event_driven_ = false;     // likewise the context's
  std::shared_ptr<tether::Call> call_;
  std::unique_ptr<Session> session_;

  program::TaskList backlog_;
  std::size_t tasks_ = 0;
  Clock::duration silence_{};
  Clock::time_point last_poll_{};  // zero if the server has been heard since
};

}  // namespace weft::fabric
