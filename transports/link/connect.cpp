// How a link gets a session, and how it loses one.
#include <bit>

#include "base/log.hpp"
#include "transports/link/link.hpp"

namespace weft::link {
namespace {

using namespace std::chrono_literals;
using program::Task;

constexpr Clock::duration patience_with_deserted = 250ms;

const tether::Message& agreed(const tether::Call& call) {
  const tether::Message& reply = call.reply.message;
  if (reply.status != WEFT_OK) throw Error(static_cast<Errc>(reply.status), std::string(reply.text.get()));
  return reply;
}

}  // namespace

Link::Link(const tether::Attachment& attachment, Opener opener, Context& context, program::TaskList& ended,
           bool one_of_several)
    : tether_(attachment.tether()),
      provider_(attachment.provider()),
      opener_(std::move(opener)),
      context_(context),
      ended_(ended),
      one_of_several_(one_of_several),
      session_{base::random_u64()} {}

Link::~Link() { close(); }

// An endpoint is dear, so the server is first asked whether it is there.
bool Link::connect() noexcept {
  try {
    if (state_ == State::closed) {
      call_ = tether_->call({.kind = tether::Kind::ping});
      state_ = State::dialling;
    }
    if (state_ != State::meeting) {
      if (!call_->done) return false;
      const std::shared_ptr<tether::Call> call = std::move(call_);
      const tether::Message& reply = agreed(*call);
      silence_.restart();
      if (state_ == State::dialling) return request_session(), false;
      session_.secret = reply.session;
      carrier_->meet(reply.text.get(), reply.session);
      state_ = State::meeting;
    }
    if (!carrier_->is_connected()) return false;
    state_ = State::open;
    return true;
  } catch (const Error& error) {
    // A lost peer is the caller's news. Anything else has a cause that no status can carry.
    if (error.code() != Errc::peer_lost) base::log(base::LogLevel::warning, "{}", error.what());
    fail(base::status_of(base::code_of(error)));
  } catch (const std::exception&) {
    fail(WEFT_ERROR_OUT_OF_MEMORY);
  }
  return false;
}

void Link::request_session() {
  generation_ = tether_->generation();
  event_driven_ = context_.event_driven;
  carrier_ = opener_(*this);
  window_ = std::make_unique<Window>(carrier_->frames());
  tether::Message request{.kind = tether::Kind::open_session, .link = session_.link};
  request.provider.set(provider_);
  request.text.set(carrier_->name());
  call_ = tether_->call(request);
  state_ = State::opening;
}

void Link::outwait(std::size_t rail, SessionName session) noexcept {
  outwaited_[rail] = session;
  outwaiting_ |= 1U << rail;
}

bool Link::has_outwaited() noexcept {
  try {
    if (call_ && !call_->done) return false;
    if (const std::shared_ptr<tether::Call> call = std::move(call_)) {
      const std::uint64_t closed = agreed(*call).session;
      for (std::size_t rail = 0; rail < outwaited_.size(); ++rail) {
        if (outwaited_[rail].secret == closed) outwaiting_ &= ~(1U << rail);
      }
    }
    if (outwaiting_ == 0) return true;
    const SessionName& next = outwaited_[std::countr_zero(outwaiting_)];
    call_ = tether_->call({.kind = tether::Kind::close_session, .link = next.link, .session = next.secret});
  } catch (const std::exception&) {
    fail(WEFT_ERROR_PEER_LOST);
  }
  return false;
}

void Link::watch_silence() noexcept {
  // The only rail waits for its port, which may be back in time.
  if ((state_ == State::open && generation_ != tether_->generation()) ||
      (one_of_several_ && tether_->port_is_down())) {
    fail(WEFT_ERROR_PEER_LOST);
  } else if (silence_.has_lasted(tether_->is_deserted() ? std::min(context_.timeout, patience_with_deserted)
                                                        : context_.timeout)) {
    fail(WEFT_ERROR_TIMED_OUT);
  }
}

Clock::duration Link::prepare_to_sleep() noexcept {
  const Clock::duration tick = silence_.tick();
  if (state_ != State::open || outwaiting_ != 0) return tick;
  // With room in the window, the backlog waits for nothing but a call.
  if (nothing_in_flight() && !stalled_) return {};
  if (!carrier_->may_sleep()) return {};
  if (stalled_ || wait_fd() < 0) return tick;
  return std::min<Clock::duration>(context_.timeout / 8, 50ms);
}

void Link::fail(base::Status status, Task* culprit) noexcept {
  // Only the culprit was refused. The others have lost their connection.
  const base::Status others = culprit != nullptr ? WEFT_ERROR_PEER_LOST : status;
  wreck_.emplace(Wreck{others, culprit != nullptr, state_ == State::open ? session_ : SessionName{}});
  // The server must hear of this before the end of the last transfer lets an ended lease be detached.
  hang_up();
  // The cause may be a lease that ended, whose notice was sent before the connection was cut.
  tether_->catch_up();
  if (culprit != nullptr) culprit->fail(culprit->attachment->ended() ? WEFT_ERROR_LEASE_ENDED : status);
  salvage(*wreck_);
  close();
}

void Link::hang_up() noexcept {
  if (!carrier_ || std::exchange(state_, State::closed) == State::closed) return;
  carrier_->stop();
  tether_->tell({.kind = tether::Kind::close_session, .link = session_.link});
}

void Link::close() noexcept {
  hang_up();
  window_.reset();
  carrier_.reset();
  call_.reset();
  state_ = State::closed;
  parts_ = parts_ahead_ = 0;
  overtaken_ = false;
  context_.lane.region_id = 0;
}

void Link::abandon() noexcept {
  salvage(wreck_.emplace(Wreck{WEFT_ERROR_FORKED, false, {}}));
  [[maybe_unused]] const Carrier* const parents = carrier_.release();
  window_.reset();
}

void Link::lose_part(Task& task, bool may_have_written) noexcept {
  task.attachment->end_one_sided();
  take_back(task, may_have_written);
}

// Writing a range twice does no harm. Anything else that may have been written is never repeated.
void Link::take_back(Task& task, bool may_have_written) noexcept {
  task.touched |= may_have_written;
  if (task.touched && !task.is_transfer() && !task.attachment->ended()) task.fail(wreck_->status);
  --task.parts;
  if (!task.queued) enqueue(task);
}

void Link::salvage(Wreck& wreck) noexcept {
  if (carrier_) carrier_->lose_parts();
  for (Request& request : window_ ? window_->requests : std::span<Request>()) {
    if (!std::exchange(request.has_parts, false)) continue;
    for (const program::Batch::Part& part : request.batch.parts()) {
      Task& task = *part.task;
      take_back(task, request.sent && task.may_write());
    }
  }
  for (tasks_ = 0; !backlog_.empty();) {
    Task& task = backlog_.pop();
    task.queued = false;
    if (task.attachment->ended()) task.fail(WEFT_ERROR_LEASE_ENDED);
    if (task.listed && task.touched) task.fail(wreck.status);
    task.rewind();
    (task.status == WEFT_OK ? wreck.tasks : ended_).push(task);
  }
}

}  // namespace weft::link
