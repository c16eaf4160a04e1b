#include "transports/verbs/tenant.hpp"

#include "base/error.hpp"

namespace weft::verbs {
namespace {

using namespace std::chrono_literals;
namespace wire = program::wire;

constexpr std::size_t window_bytes = wire::window * wire::frame_bytes;
// Each session adds a window of them. Beyond that, adapters hold requests back until there is a buffer.
constexpr std::size_t max_receives = 16 * wire::window;
constexpr std::uint64_t reply_depth = 4 * wire::window;
constexpr std::uint64_t signal_period = 8;
// A window for each session that a client may have.
constexpr std::size_t max_held = 1024 * wire::window;
constexpr std::uint64_t reply_bit = std::uint64_t{1} << 63;
// A queue pair that is destroyed at once may take with it a shared buffer that it was filling.
constexpr auto flushing_time = 200ms;

int completions_for(std::size_t sessions) noexcept {
  return static_cast<int>(max_receives + sessions * reply_depth);
}

}  // namespace

Tenant::Tenant(const CompletionChannel& channel, const program::Holdings& holdings)
    : holdings_(holdings),
      domain_(open_domain(channel->context)),
      completions_(open_completion_queue(channel, completions_for(4), this)) {
  ibv_srq_init_attr shape{.attr = {.max_wr = max_receives, .max_sge = 1}};
  receive_queue_.reset(Library::get().ibv_create_srq(domain(), &shape));
  if (!receive_queue_) fail_to("make a shared receive queue");
  arrivals_.reserve(max_receives);
  add_receive_buffers();
  spare_replies_.push_back(std::make_unique<Buffers>(domain(), window_bytes));
}

void Tenant::add_receive_buffers() {
  const std::uint64_t first = receive_buffers_.size() * wire::window;
  receive_buffers_.emplace_back(domain(), window_bytes);
  for (std::uint64_t number = first; number < first + wire::window; ++number) post_receive(number);
}

std::span<std::byte> Tenant::receive_buffer(std::uint64_t number) const noexcept {
  return receive_buffers_[number / wire::window].frame(number % wire::window);
}

void Tenant::post_receive(std::uint64_t number) noexcept {
  verbs::post_receive(receive_queue_.get(), number,
                      element_of(receive_buffer(number), receive_buffers_[number / wire::window].key()));
}

void Tenant::open_session(std::uint64_t secret) {
  const std::size_t count = sessions_.size() + 1;
  if (const int needed = completions_for(count + closed_.size()); needed > completions_->cqe) {
    errno = Library::get().ibv_resize_cq(completions_.get(), needed + completions_for(4));
    if (errno != 0) fail_to(fmt::format("make room for the completions of {} queues", count));
  }
  if (spare_replies_.empty()) spare_replies_.push_back(std::make_unique<Buffers>(domain(), window_bytes));
  sessions_[secret].replies = std::move(spare_replies_.back());
  spare_replies_.pop_back();
  try {
    if (receive_buffers_.size() < std::min(count, max_receives / wire::window)) add_receive_buffers();
  } catch (const Error&) {
    // The sessions share those that there are.
    return;
  }
}

bool Tenant::accept(Caller& caller) {
  Session& session = sessions_.at(caller.secret);
  if (session.id) return false;
  session.pair = verbs::accept(caller,
                               {.send_cq = completions_.get(),
                                .recv_cq = completions_.get(),
                                .srq = receive_queue_.get(),
                                .cap = {.max_send_wr = reply_depth, .max_send_sge = 1},
                                .pd = domain()},
                               session.owner);
  session.id = std::move(caller.id);
  by_pair_.emplace(session.pair.raw->qp_num, &session);
  return true;
}

void Tenant::close_session(std::uint64_t secret) noexcept {
  std::erase_if(held_, [&](const HeldReply& held) { return held.session == &sessions_.at(secret); });
  Session session = std::move(sessions_.extract(secret).mapped());
  break_off(session.pair.raw);
  // One spare is enough, and the locked memory may be needed for a lease.
  if (spare_replies_.empty()) spare_replies_.push_back(std::move(session.replies));
  if (!session.id) return;
  by_pair_.erase(session.pair.raw->qp_num);
  session.closed_at = Clock::now();
  closed_.push_back(std::move(session));
}

bool Tenant::collect() noexcept {
  std::array<ibv_wc, 32> completions;
  const int count = std::max(ibv_poll_cq(completions_.get(), completions.size(), completions.data()), 0);
  for (const ibv_wc& completion : std::span(completions).first(count)) {
    const bool succeeded = completion.status == IBV_WC_SUCCESS;
    if ((completion.wr_id & reply_bit) == 0) {
      arrivals_.push_back({completion.qp_num, succeeded ? completion.byte_len : 0, completion.wr_id});
    } else if (const auto found = by_pair_.find(completion.qp_num); found != by_pair_.end()) {
      // A reply that failed needs nothing more: its client has lost the connection too.
      found->second->completed = (completion.wr_id & ~reply_bit) + 1;
    }
  }
  while (count == 0 && !closed_.empty() && Clock::now() - closed_.front().closed_at > flushing_time)
    closed_.pop_front();
  return count != 0;
}

void Tenant::answer(program::Workbench& workbench) noexcept {
  std::erase_if(held_, try_send);
  std::erase_if(arrivals_, [&](const Arrival& arrival) { return serve(arrival, workbench); });
}

// False if it has to wait for a place in the send queue, as the session's later ones then do too.
bool Tenant::serve(const Arrival& arrival, program::Workbench& workbench) noexcept {
  const std::span<const std::byte> request = receive_buffer(arrival.buffer).first(arrival.size_bytes);
  const auto found = by_pair_.find(arrival.pair);
  if (wire::Header header{}; found != by_pair_.end() && wire::Reader(request).read(&header)) {
    Session& session = *found->second;
    if (session.posted - session.completed == reply_depth || held_.size() == max_held) return false;
    // A client uses a slot again only once it has that slot's reply.
    const std::span<std::byte> frame = session.replies->frame(header.slot % wire::window);
    HeldReply reply{&session, frame.first(workbench.serve(request, holdings_, frame)),
                    workbench.take_clearance()};
    if (!try_send(reply)) held_.push_back(std::move(reply));
  }
  post_receive(arrival.buffer);
  return true;
}

bool Tenant::try_send(const HeldReply& held) noexcept {
  Session& session = *held.session;
  if (held.clearance.is_pending() || session.posted - session.completed == reply_depth) return false;
  ibv_sge element = element_of(held.clearance.release(held.bytes), session.replies->key());
  ibv_send_wr reply{
      .wr_id = reply_bit | session.posted, .sg_list = &element, .num_sge = 1, .opcode = IBV_WR_SEND};
  if (element.length <= session.pair.inline_bytes) reply.send_flags |= IBV_SEND_INLINE;
  if (++session.posted % signal_period == 0) reply.send_flags |= IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(session.pair.raw, &reply, &refused) != 0) session.completed = session.posted;
  return true;
}

bool Tenant::arm() noexcept {
  if (std::exchange(armed_, true)) return true;
  ibv_req_notify_cq(completions_.get(), 0);
  return !collect();
}

}  // namespace weft::verbs
