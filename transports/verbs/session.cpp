// Setting a session up, requests, and completions.
#include "transports/verbs/session.hpp"

namespace weft::verbs {
namespace {

namespace wire = program::wire;
using link::Offer;

ibv_qp_init_attr_ex pair_on(ibv_pd* domain, ibv_cq* completions) noexcept {
  return {.send_cq = completions,
          .recv_cq = completions,
          .cap = {.max_send_wr = SendQueue::depth,
                  .max_recv_wr = wire::window,
                  .max_send_sge = SendQueue::max_elements,
                  .max_recv_sge = 1},
          .pd = domain};
}

}  // namespace

Session::Session(link::Link& link, const base::VerbsConfig& config, Domains& domains, link::PinTable& pins)
    : Session(link, config, find_port(link.tether().local_host(), link.tether().partition()), domains, pins) {
}

Session::Session(link::Link& link, const base::VerbsConfig& config, const Port& port, Domains& domains,
                 link::PinTable& pins)
    : link_(link),
      context_(link.context()),
      costs_(config),
      domain_(domains.of(port.adapter)),
      buffers_(domain_, buffer_bytes),
      staging_(buffers_.bytes().data() + 2 * link::Window::bytes),
      pins_(pins, domain_),
      loans_(domain_),
      channel_(open_completion_channel(domain_->context)),
      completions_(open_completion_queue(channel_, SendQueue::depth + wire::window, this)),
      connection_(port, pair_on(domain_, completions_.get()), config.extended),
      queue_(connection_.pair()) {
  for (std::uint64_t slot = 0; slot < wire::window; ++slot) {
    if (!post_receive(slot)) fail_to("post an RDMA receive");
  }
}

void Session::stop() noexcept {
  connection_.close();
  loans_.end_before(UINT64_MAX);
}

bool Session::post_receive(std::uint64_t slot) noexcept {
  return connection_.post_receive(receive_bit | slot,
                                  element_of(buffers_.frame(wire::window + slot), buffers_.key()));
}

// For one more work request, and for the read that may end its list.
Offer Session::make_room() noexcept {
  if (queue_.listed() + 2 > SendQueue::max_list && !ring()) return Offer::failed;
  return queue_.room() >= 2 ? Offer::taken : Offer::wait;
}

// A reply proves that its request has left, so the frame needs no completion to be used again.
Offer Session::send(link::Request& request, std::size_t size_bytes) noexcept {
  if (const Offer offer = make_room(); offer != Offer::taken) return offer;
  work(queue_.next()) = {.request = &request, .staging_mark = staging_.mark()};
  ibv_send_wr& send = queue_.add(IBV_WR_SEND);
  send.sg_list[send.num_sge++] = element_of(request.frame.first(size_bytes), buffers_.key());
  if (size_bytes <= queue_.inline_bytes()) send.send_flags = IBV_SEND_INLINE;
  return Offer::taken;
}

bool Session::ring() noexcept {
  if (queue_.listed() == 0) return true;
  if (last_write_ != nullptr) read_back();
  ++context_.stats.doorbells;
  listed_bytes_ = 0;
  return queue_.ring();
}

link::Harvest Session::poll() noexcept {
  std::array<ibv_wc, 32> completions;
  int count = 1;
  if (held_) {
    completions[0] = *std::exchange(held_, std::nullopt);
  } else {
    count = ibv_poll_cq(completions_.get(), completions.size(), completions.data());
  }
  if (count < 0) return {0, WEFT_ERROR_PEER_LOST};

  for (const ibv_wc& completion : std::span(completions).first(count)) {
    if (completion.status != IBV_WC_SUCCESS) return failure_of(completion);
    if ((completion.wr_id & receive_bit) == 0) {
      retire_before(completion.wr_id + 1);
      continue;
    }
    const std::uint64_t slot = completion.wr_id & ~receive_bit;
    if (!link_.on_reply(buffers_.frame(wire::window + slot).first(completion.byte_len)))
      return {1, WEFT_ERROR_MALFORMED};
    if (!post_receive(slot)) return {1, WEFT_ERROR_PEER_LOST};
  }
  return {static_cast<std::size_t>(count)};
}

// The server's adapter runs work requests in order, and stops for good at one that it refuses.
link::Harvest Session::failure_of(const ibv_wc& completion) noexcept {
  if (completion.status != IBV_WC_REM_ACCESS_ERR || work(completion.wr_id).task == nullptr)
    return {1, WEFT_ERROR_PEER_LOST};
  retire_before(completion.wr_id);
  refused_ = completion.wr_id;
  return {1, WEFT_ERROR_DENIED, work(refused_).task};
}

void Session::retire_before(std::uint64_t number) noexcept {
  loans_.end_before(number);
  for (; queue_.oldest() < number; queue_.retire_one()) {
    Work& done = work(queue_.oldest());
    program::Task* const task = std::exchange(done.task, nullptr);
    if (task != nullptr && done.staged != nullptr) {
      if (done.buffer != nullptr) {
        std::memcpy(done.buffer, done.staged, done.length);
      } else {
        program::copy({task->buffer, task->buffer_shape(), done.position},
                      {done.staged, program::Shape::contiguous(done.length)}, done.length);
      }
    }
    staging_.give_up_to(done.staging_mark);
    if (task != nullptr) link_.end_part(*task, done.write);
  }
}

void Session::lose_parts() noexcept {
  for (; queue_.oldest() < queue_.next(); queue_.retire_one()) {
    const Work& lost = work(queue_.oldest());
    const bool may_have_run = queue_.oldest() <= refused_;
    if (lost.task != nullptr) link_.lose_part(*lost.task, lost.write && may_have_run);
    if (lost.request != nullptr && !may_have_run) lost.request->sent = false;
  }
}

// What completes between the last poll and the arming wakes nobody, so it looks once more.
bool Session::may_sleep() noexcept {
  while (next_woken(channel_) != nullptr) armed_ = false;
  if (!std::exchange(armed_, true)) ibv_req_notify_cq(completions_.get(), 0);
  if (ibv_wc completion; !held_ && ibv_poll_cq(completions_.get(), 1, &completion) > 0) held_ = completion;
  return !held_;
}

}  // namespace weft::verbs
