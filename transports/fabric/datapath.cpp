// A link at work: tasks are cut into parts, small parts share requests, and replies end them.
#include "transports/fabric/link.hpp"
#include "transports/fabric/session.hpp"
#include "transports/tether/attachment.hpp"

namespace weft::fabric {

namespace wire = program::wire;
using program::Task;

void Link::start(Task& task) noexcept {
  if (tasks_++ == 0) {
    last_poll_ = {};
    silence_ = {};
    const bool outdated = generation_ != tether_->generation() || event_driven_ != context_.event_driven;
    if (state_ == State::open && outdated) close();
  }
  task.waiting = true;
  enqueue(task);
}

void Link::enqueue(Task& task) noexcept {
  task.queued = true;
  backlog_.push(task);
}

void Link::dequeue() noexcept {
  Task& task = backlog_.pop();
  task.queued = task.waiting = false;
  review(task);
}

// Once a task has nothing in line or in flight, it has either ended or is a chain with more to do.
void Link::review(Task& task) noexcept {
  if (task.parts != 0 || task.queued) return;
  if (!task.waiting) program::end_transfer(task);
  if (task.waiting && task.status == WEFT_OK) return enqueue(task);
  --tasks_;
  context_.ended.push(task);
}

void Link::flush() noexcept {
  if (!busy() || (state_ != State::open && !connect())) return;
  Session& session = *session_;
  session.stalled = false;
  if (session.refused != nullptr && !send(*std::exchange(session.refused, nullptr))) return;
  while (!backlog_.empty() && cut_next()) {
  }
  if (state_ == State::open && session.filling != nullptr) send(*std::exchange(session.filling, nullptr));
}

// False if nothing more can be sent now, or if the link has failed.
bool Link::cut_next() noexcept {
  Session& session = *session_;
  Task& task = backlog_.front();
  if (task.attachment->ended()) task.fail(WEFT_ERROR_LEASE_ENDED);

  if (task.status != WEFT_OK) {
    task.waiting = false;
  } else if (goes_one_sided(task)) {
    if (!cut_one_sided(task)) return false;
  } else {
    if (session.filling == nullptr) {
      if (session.idle_requests.empty()) return false;
      Request& request = *(session.filling = session.idle_requests.pop());
      request.has_parts = true;
      request.sent = false;
      request.batch.open(request.frame, session.secret,
                         static_cast<std::uint32_t>(&request - session.requests.data()));
    }
    if (!session.filling->batch.add(task, task.attachment->handle())) {
      return send(*std::exchange(session.filling, nullptr));
    }
  }
  if (!task.waiting) dequeue();
  return true;
}

bool Link::send(Request& request) noexcept {
  Session& session = *session_;
  const std::span frame = request.frame.first(request.batch.close());
  const ssize_t result = session.endpoint->send(frame, session.outgoing_registration.descriptor(),
                                                session.server, request, request.sending);
  if (result == -FI_EAGAIN) {
    session.refused = &request;
    session.stalled = true;
    return false;
  }
  request.sent = true;
  if (result != 0) {
    fail(WEFT_ERROR_PEER_LOST);
    return false;
  }
  context_.stats.round_trips += session.nothing_in_flight();
  ++context_.stats.messages;
  context_.stats.wire_bytes += frame.size();
  ++session.unanswered;
  return true;
}

bool Link::poll() noexcept {
  std::size_t count = 0;
  if (state_ == State::open) {
    std::array<Completion, Endpoint::max_completions> completions;
    count = session_->endpoint->poll(completions);
    for (const Completion& completion : std::span(completions).first(count)) {
      if (!handle(completion)) {
        fail(completion.failed ? WEFT_ERROR_PEER_LOST : WEFT_ERROR_MALFORMED);
        return true;
      }
    }
    session_->receivers.post_idle();
  }
  flush();
  if (count == 0 && busy()) watch_silence();
  return count != 0;
}

bool Link::handle(const Completion& completion) noexcept {
  if (completion.failed) return false;
  switch (completion.context->role) {
    case Context::Role::receive: return handle_reply(session_->receivers.take(completion));
    case Context::Role::one_sided: finish_one_sided(static_cast<Transfer&>(*completion.context)); break;
    case Context::Role::send: {
      auto& request = static_cast<Request&>(*completion.context);
      request.sending = false;
      if (!request.has_parts) session_->idle_requests.push(&request);
    }
  }
  return true;
}

bool Link::handle_reply(std::span<const std::byte> reply) noexcept {
  Session& session = *session_;
  wire::Reader reader(reply);
  wire::Header header{};
  // Anyone can send to an endpoint, so what lacks the secret is not held against the server.
  if (!reader.read(&header) || header.session != session.secret) return true;
  if (header.version != wire::version || header.slot >= session.requests.size()) return false;
  Request& request = session.requests[header.slot];
  if (!request.has_parts || !request.sent || !request.batch.settle(reader)) return false;

  last_poll_ = {};
  context_.stats.wire_bytes += reply.size();
  --session.unanswered;
  request.has_parts = false;
  for (const program::Batch::Part& part : request.batch.parts()) {
    --part.task->parts;
    review(*part.task);
  }
  if (!request.sending) session.idle_requests.push(&request);
  return true;
}

}  // namespace weft::fabric
