// How a link gets a session, and how it loses one.
#include "base/log.hpp"
#include "transports/fabric/link.hpp"
#include "transports/fabric/provider.hpp"
#include "transports/fabric/session.hpp"
#include "transports/tether/attachment.hpp"

namespace weft::fabric {
namespace {

using namespace std::chrono_literals;
using program::Task;

// In software a one-sided transfer costs the server as much as a request, so it pays only once a block no
// longer fits a frame. An adapter does it without the server.
constexpr std::uint64_t software_one_sided_min_bytes = program::wire::frame_bytes;
constexpr std::uint64_t hardware_one_sided_min_bytes = 2048;

bool writes(const Task& task) noexcept {
  return task.op.kind == WEFT_OP_CHAIN && !task.bulk ? program::chain_of(task.op).writes() : task.write;
}

}  // namespace

Link::Link(std::shared_ptr<tether::Tether> tether, std::string_view provider, LinkContext& context)
    : tether_(std::move(tether)),
      provider_(provider),
      context_(context),
      identity_(base::random_u64()),
      software_(is_software(provider)),
      one_sided_min_bytes_(context.config.one_sided_min_bytes.value_or(
          software_ ? software_one_sided_min_bytes : hardware_one_sided_min_bytes)) {}

Link::~Link() { close(); }

bool Link::reaches(const tether::Attachment& attachment) const noexcept {
  return attachment.tether() == tether_ && attachment.provider() == provider_;
}

bool Link::is_obsolete() const noexcept { return !busy() && !tether_->connected(); }

// An endpoint is dear, so the server is first asked whether it is there.
bool Link::connect() noexcept {
  try {
    if (state_ == State::closed) {
      call_ = tether_->call({.kind = tether::Kind::ping});
      state_ = State::dialling;
    }
    if (!call_->done) return false;
    if (const tether::Message& reply = call_->reply.message; reply.status != WEFT_OK) {
      throw Error(static_cast<Errc>(reply.status), std::string(reply.text.get()));
    }
    state_ == State::dialling ? request_session() : adopt_session();
    last_poll_ = {};
  } catch (const Error& error) {
    // A lost peer is the caller's news. Anything else has a cause that no status can carry.
    if (error.code() != Errc::peer_lost) base::log(base::LogLevel::warning, "{}", error.what());
    fail(base::status_of(base::code_of(error)));
  } catch (const std::exception&) {
    fail(WEFT_ERROR_OUT_OF_MEMORY);
  }
  return state_ == State::open;
}

void Link::request_session() {
  generation_ = tether_->generation();
  event_driven_ = context_.event_driven;
  session_ =
      std::make_unique<Session>(provider_, tether_->local_host(), context_.config.strict_registration,
                                event_driven_ ? Waiting::on_descriptor : Waiting::by_polling, context_.pins);
  tether::Message request{.kind = tether::Kind::open_session, .link = identity_};
  request.provider.set(provider_);
  request.text.set(session_->endpoint->name());
  call_ = tether_->call(request);
  state_ = State::opening;
}

void Link::adopt_session() {
  session_->server = session_->endpoint->insert(call_->reply.message.text.get());
  session_->secret = call_->reply.message.session;
  call_.reset();
  state_ = State::open;
}

// Time in which the caller was away counts for little, since the provider may have needed it to move on.
void Link::watch_silence() noexcept {
  const Clock::time_point now = Clock::now();
  silence_ = last_poll_ == Clock::time_point{} ? Clock::duration{}
                                               : silence_ + std::min(now - last_poll_, context_.timeout / 4);
  last_poll_ = now;
  if (state_ == State::open && generation_ != tether_->generation()) {
    fail(WEFT_ERROR_PEER_LOST);
  } else if (silence_ >= context_.timeout) {
    fail(WEFT_ERROR_TIMED_OUT);
  }
}

Clock::duration Link::prepare_to_sleep() noexcept {
  // With no descriptor to wake it, a caller looks again after a small share of the time that it has waited.
  const Clock::duration tick = std::clamp<Clock::duration>(silence_ / 16, 50us, 4ms);
  if (state_ != State::open) return tick;
  // With room in the window, the backlog waits for nothing but a call.
  if (session_->nothing_in_flight() && !session_->stalled) return {};
  if (!session_->endpoint->may_sleep()) return {};
  if (session_->stalled || wait_fd() < 0) return tick;
  return std::min<Clock::duration>(context_.timeout / 8, 50ms);
}

int Link::wait_fd() const noexcept { return state_ == State::open ? session_->endpoint->wait_fd() : -1; }

void Link::fail(base::Status status) noexcept {
  // The server must hear of this before the end of the last transfer lets an ended lease be detached.
  hang_up();
  // The cause may be a lease that ended, whose notice was sent before the connection was cut.
  tether_->catch_up();
  fail_tasks(status);
  close();
}

void Link::hang_up() noexcept {
  if (!session_ || !session_->endpoint) return;
  session_->close_endpoint();
  tether_->tell({.kind = tether::Kind::close_session, .link = identity_});
}

void Link::close() noexcept {
  hang_up();
  session_.reset();
  call_.reset();
  state_ = State::closed;
}

void Link::abandon() noexcept {
  fail_tasks(WEFT_ERROR_FORKED);
  [[maybe_unused]] const Session* const parents = session_.release();
}

void Link::fail_tasks(base::Status status) noexcept {
  const auto condemn = [&](Task& task) {
    task.fail(task.attachment->ended() ? WEFT_ERROR_LEASE_ENDED : status);
  };
  const auto lose_part = [&](Task& task, bool sent) {
    condemn(task);
    task.touched |= sent && writes(task);
    --task.parts;
    review(task);
  };

  if (session_) {
    for (Request& request : session_->requests) {
      if (!std::exchange(request.has_parts, false)) continue;
      for (const program::Batch::Part& part : request.batch.parts()) lose_part(*part.task, request.sent);
    }
    for (Transfer& transfer : session_->transfers) {
      if (Task* const task = std::exchange(transfer.task, nullptr)) {
        task->attachment->end_one_sided();
        lose_part(*task, true);
      }
    }
  }
  while (!backlog_.empty()) {
    condemn(backlog_.front());
    dequeue();
  }
}

}  // namespace weft::fabric
