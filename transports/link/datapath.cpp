// Cutting tasks into parts, and taking their answers.
#include "transports/link/link.hpp"
#include "transports/program/primary.hpp"

namespace weft::link {

namespace wire = program::wire;
using program::Task;

namespace {

// A deposed primary's adapter would go on serving reads. A read that has begun was allowed to, or waits for a
// request that shows the same.
bool may_go_one_sided(const Task& task) noexcept {
  const tether::Attachment& attachment = *task.attachment;
  return !attachment.is_ordered() ||
         (task.is_transfer() && !task.write && (task.issued != task.first || attachment.is_vouched_for()));
}

// A primary may hold a reply back, or take it back, and must do that to no other region.
bool may_share(const Request& request, const Task& task) noexcept {
  const tether::Attachment* const first = request.batch.parts().front().task->attachment;
  return first == task.attachment || !(first->is_ordered() || task.attachment->is_ordered());
}

}  // namespace

void Link::start(Task& task) noexcept {
  if (tasks_++ == 0) {
    context_.lane.region_id = 0;
    silence_.restart();
    const bool outdated = generation_ != tether_->generation() || event_driven_ != context_.event_driven;
    if (state_ == State::open && outdated) close();
  }
  task.waiting = true;
  enqueue(task);
}

bool Link::open_lane(std::uint64_t region_id, const tether::Attachments& attachments) noexcept {
  tether::Attachment& attachment = attachments[0];
  // Read first, so that whatever changes after the checks closes the lane.
  const std::uint32_t changes = attachment.changes();
  if (busy() || one_of_several_ || state_ != State::open || generation_ != tether_->generation() ||
      attachment.ended() || !attachment.keyed() || attachment.is_ordered()) {
    return false;
  }
  Lane& lane = context_.lane;
  lane.link = this;
  lane.attachments = &attachments;
  lane.shortcut = carrier_->shortcut_to(attachment, changes);
  lane.region_id = lane.shortcut != nullptr ? region_id : 0;
  return lane.shortcut != nullptr;
}

void Link::adopt(Task& task) noexcept {
  context_.lane.region_id = 0;
  ++tasks_;
  silence_.restart();
  task.issued = task.size;
  task.parts = 1;
  ++parts_;
  context_.lane.shortcut->adopt(task);
}

void Link::enqueue(Task& task) noexcept {
  task.queued = true;
  backlog_.push(task);
}

// Once a task has nothing in line or in flight, it has either ended or is a chain with more to do.
void Link::review(Task& task) noexcept {
  if (task.parts != 0 || task.queued) return;
  if (!task.waiting) program::end_transfer(task);
  if (task.waiting && task.status == WEFT_OK) return enqueue(task);
  // A list that fails cannot say where, so it answers for all of its steps.
  if (task.listed) task.step = 0;
  --tasks_;
  ended_.push(task);
}

void Link::flush() noexcept {
  if (backlog_.empty() && (!busy() || window_->refused == nullptr)) return;
  if ((state_ != State::open && !connect()) || (outwaiting_ != 0 && !has_outwaited())) return;
  stalled_ = false;
  if (window_->refused == nullptr || send(*std::exchange(window_->refused, nullptr))) {
    while (!backlog_.empty() && cut_next()) {
    }
    if (state_ == State::open && window_->filling != nullptr) send(*std::exchange(window_->filling, nullptr));
  }
  if (state_ == State::open && !carrier_->ring()) fail(WEFT_ERROR_PEER_LOST);
}

// False if nothing more can be sent now, or if the link has failed.
bool Link::cut_next() noexcept {
  Window& window = *window_;
  Task& task = backlog_.front();
  if (task.attachment->ended()) task.fail(WEFT_ERROR_LEASE_ENDED);

  if (task.status != WEFT_OK) {
    task.waiting = false;
  } else if (may_go_one_sided(task) && carrier_->goes_one_sided(task, tasks_ == 1)) {
    if (!went(carrier_->cut_one_sided(task))) return false;
  } else {
    if (window.filling == nullptr) {
      if (window.idle.empty()) return false;
      Request& request = *(window.filling = window.idle.pop());
      request.has_parts = true;
      request.sent = false;
      request.batch.open(request.frame, session_.secret, request.slot);
      if (task.attachment->is_mirrored()) request.opened = Clock::now();
    } else if (!may_share(*window.filling, task)) {
      return send(*std::exchange(window.filling, nullptr));
    }
    if (!window.filling->batch.add(task, task.attachment->handle()))
      return send(*std::exchange(window.filling, nullptr));
  }
  if (task.waiting) return true;
  backlog_.pop().queued = false;
  review(task);
  return true;
}

bool Link::went(Offer offer) noexcept {
  stalled_ |= offer == Offer::stalled;
  if (offer == Offer::failed) fail(WEFT_ERROR_PEER_LOST);
  return offer == Offer::taken;
}

bool Link::send(Request& request) noexcept {
  const std::size_t size_bytes = request.batch.close();
  const Offer offer = carrier_->send(request, size_bytes);
  request.sent = offer == Offer::taken || offer == Offer::failed;
  if (!request.sent) window_->refused = &request;
  if (!went(offer)) return false;
  context_.stats.round_trips += nothing_in_flight();
  ++context_.stats.messages;
  context_.count_bytes(size_bytes);
  if (window_->unanswered++ == 0) parts_ahead_ = parts_;
  return true;
}

bool Link::poll() noexcept {
  const Harvest harvest = state_ == State::open ? carrier_->poll() : Harvest{};
  if (harvest.failure != WEFT_OK) {
    fail(harvest.failure, harvest.culprit);
    return true;
  }
  flush();
  if ((harvest.count == 0 || overtaken_) && busy()) watch_silence();
  return harvest.count != 0;
}

void Link::on_sent(Request& request) noexcept {
  request.sending = false;
  if (!request.has_parts) window_->idle.push(&request);
}

bool Link::on_reply(std::span<const std::byte> reply) noexcept {
  Window& window = *window_;
  wire::Reader reader(reply);
  wire::Header header{};
  // Anyone can send to a datagram endpoint, so what lacks the secret is not held against the server.
  if (!reader.read(&header) || header.session != session_.secret) return true;
  if (header.version != wire::version || header.slot >= window.requests.size()) return false;
  Request& request = window.requests[header.slot];
  if (!request.has_parts || !request.sent) return false;
  const Task& first = *request.batch.parts().front().task;
  if (header.count == 0 && first.attachment->is_ordered()) {
    request.batch.lose();
  } else if (!request.batch.settle(reader)) {
    return false;
  }
  if (first.attachment->is_mirrored() && first.status == WEFT_OK)
    first.attachment->vouch_until(request.opened + program::vouching_time);

  silence_.restart();
  parts_ahead_ = parts_;
  overtaken_ = false;
  context_.count_bytes(reply.size());
  --window.unanswered;
  request.has_parts = false;
  for (const program::Batch::Part& part : request.batch.parts()) {
    --part.task->parts;
    review(*part.task);
  }
  if (!request.sending) window.idle.push(&request);
  return true;
}

void Link::end_part(Task& task, bool wrote) noexcept {
  task.attachment->end_one_sided();
  task.touched |= wrote;
  --parts_;
  overtaken_ = window_->unanswered != 0 && parts_ahead_ == 0;
  if (parts_ahead_ != 0) --parts_ahead_;
  if (!overtaken_) silence_.restart();
  --task.parts;
  review(task);
}

}  // namespace weft::link
