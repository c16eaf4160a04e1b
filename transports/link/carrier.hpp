// What a path must do for a link: move requests, and ranges of bytes.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "transports/link/stack.hpp"
#include "transports/program/batch.hpp"

namespace weft::link {

class Link;

/// A slot of the window.
struct Request {
  std::span<std::byte> frame;
  std::uint32_t slot = 0;
  bool has_parts = false;  ///< from the first part until the reply
  bool sent = false;
  bool sending = false;        ///< whether the carrier still needs the frame, until it calls `Link::on_sent`
  Clock::time_point opened{};  ///< only if it is for a mirror
  program::Batch batch;
};

/// The requests of one session.
struct Window {
  static constexpr std::size_t bytes = program::wire::window * program::wire::frame_bytes;

  /// Takes its frames from the front of `memory`.
  explicit Window(std::span<std::byte> memory) noexcept {
    for (std::uint32_t slot = 0; Request & request : requests) {
      request.frame = memory.subspan(slot * program::wire::frame_bytes, program::wire::frame_bytes);
      request.slot = slot++;
      idle.push(&request);
    }
  }

  std::array<Request, program::wire::window> requests;
  Stack<Request, program::wire::window> idle;
  Request* filling = nullptr;
  Request* refused = nullptr;  ///< closed, but the carrier had no room for it
  std::size_t unanswered = 0;
};

enum class Offer {
  taken,
  wait,     ///< until something that is in flight completes
  stalled,  ///< for a reason that no completion may announce
  failed,
};

/// How a small transfer fares that has its link to itself.
enum class Express { done, declined, under_way };

/// Moves a small range with no task. One that is left `under_way` becomes a task, which is given to `adopt`.
class Shortcut {
 public:
  virtual Express put(std::uint64_t offset, const void* bytes, std::size_t size) noexcept = 0;
  virtual Express get(std::uint64_t offset, void* buffer, std::size_t size) noexcept = 0;
  virtual void adopt(program::Task& task) noexcept = 0;

 protected:
  ~Shortcut() = default;
};

struct Harvest {
  std::size_t count = 0;
  base::Status failure = WEFT_OK;
  /// With a failure: the server has refused this task alone, and the others can go again.
  program::Task* culprit = nullptr;
};

/// One session's endpoint, with all that it needs, so that the data path allocates nothing. It tells its link
/// what completes. Set-up throws weft::Error.
class Carrier {
 public:
  Carrier() = default;
  Carrier(const Carrier&) = delete;
  Carrier& operator=(const Carrier&) = delete;
  virtual ~Carrier() = default;

  /// What the server needs to know of this end.
  virtual std::string name() const = 0;
  virtual void meet(std::string_view server_name, std::uint64_t secret) = 0;
  /// After `meet`, and until it says yes.
  virtual bool is_connected() { return true; }

  virtual std::span<std::byte> frames() noexcept = 0;
  virtual Offer send(Request& request, std::size_t size_bytes) noexcept = 0;

  /// `alone` if the link has no other task.
  virtual bool goes_one_sided(program::Task& task, bool alone) noexcept = 0;
  /// Takes the task's next parts, and clears its `waiting` with the last.
  virtual Offer cut_one_sided(program::Task& task) noexcept = 0;
  /// Starts what was taken since the last call. False if it has failed.
  virtual bool ring() noexcept { return true; }

  /// On an idle link, a way to that region for as long as it has had no more `changes`. Null if it has none.
  virtual Shortcut* shortcut_to(tether::Attachment& /*attachment*/, std::uint32_t /*changes*/) noexcept {
    return nullptr;
  }

  virtual Harvest poll() noexcept = 0;
  /// If it says yes, `wait_fd` polls readable when there is work. That is -1 if there is none.
  virtual bool may_sleep() noexcept = 0;
  virtual int wait_fd() const noexcept = 0;

  /// From its return no buffer is touched.
  virtual void stop() noexcept = 0;
  /// Gives each one-sided part that is in flight to `Link::lose_part`, and calls no library.
  virtual void lose_parts() noexcept = 0;
};

using Opener = std::function<std::unique_ptr<Carrier>(Link& link)>;

}  // namespace weft::link
