#include "transports/fabric/session.hpp"

#include "base/loopback.hpp"
#include "transports/fabric/provider.hpp"

namespace weft::fabric {
namespace {

// In software a one-sided transfer costs the server as much as a request, so it pays only once a block no
// longer fits a frame. An adapter does it without the server.
constexpr std::uint64_t software_one_sided_min_bytes = program::wire::frame_bytes;
constexpr std::uint64_t hardware_one_sided_min_bytes = 2048;

}  // namespace

Session::Session(link::Link& link, const base::FabricConfig& config, link::PinTable& pins)
    : link_(link),
      software_(is_software(link.provider())),
      fast_wire_(!software_ || base::is_loopback(link.tether().local_host())),
      // In software each read costs as much as 50 KiB more, and its buffer is not locked memory.
      staging_bytes_(software_ && fast_wire_ ? max_part_bytes : max_packed_bytes),
      one_sided_min_bytes_(config.one_sided_min_bytes.value_or(software_ ? software_one_sided_min_bytes
                                                                         : hardware_one_sided_min_bytes)),
      outgoing_(mapped::Mapping::anonymous(link::Window::bytes + staging_buffers * staging_bytes_)),
      incoming_(mapped::Mapping::anonymous(link::Window::bytes)),
      endpoint_(std::in_place, link.provider(), link.tether().local_host(), config.strict_registration,
                link.context().event_driven ? Waiting::on_descriptor : Waiting::by_polling),
      outgoing_registration_(endpoint_->register_buffers(outgoing_.bytes())),
      receivers_(*endpoint_, incoming_.bytes()),
      pins_(pins, [this](const link::Pin& pin) { return endpoint_->register_buffers(pin.memory); }) {
  for (Send& send : sends_) send.role = Context::Role::send;
  while (!idle_staging_.full())
    idle_staging_.push(outgoing_.data() + link::Window::bytes + idle_staging_.size() * staging_bytes_);
  for (Transfer& transfer : transfers_) {
    transfer.role = Context::Role::one_sided;
    idle_transfers_.push(&transfer);
  }
}

void Session::stop() noexcept {
  if (socket_ && !idle_transfers_.full()) socket_->cut();
  socket_.reset();
  if (endpoint_) endpoint_->halt();
  pins_.clear();
  receivers_.unregister();
  outgoing_registration_ = {};
  endpoint_.reset();
}

link::Offer Session::send(link::Request& request, std::size_t size_bytes) noexcept {
  Send& send = sends_[request.slot];
  send.request = &request;
  const ssize_t result = endpoint_->send(request.frame.first(size_bytes), outgoing_registration_.descriptor(),
                                         server_, send, request.sending);
  return result == 0 ? link::Offer::taken : refusal(result);
}

link::Offer Session::refusal(ssize_t result) noexcept {
  socket_->review();
  return result == -FI_EAGAIN ? link::Offer::stalled : link::Offer::failed;
}

link::Harvest Session::poll() noexcept {
  std::array<Completion, Endpoint::max_completions> completions;
  const std::size_t count = endpoint_->poll(completions);
  for (const Completion& completion : std::span(completions).first(count)) {
    if (!handle(completion)) return {count, completion.failed ? WEFT_ERROR_PEER_LOST : WEFT_ERROR_MALFORMED};
  }
  receivers_.post_idle();
  return {count};
}

bool Session::handle(const Completion& completion) noexcept {
  if (completion.failed) return false;
  switch (completion.context->role) {
    case Context::Role::receive: return link_.on_reply(receivers_.take(completion));
    case Context::Role::one_sided: finish(static_cast<Transfer&>(*completion.context)); break;
    case Context::Role::send: link_.on_sent(*static_cast<Send&>(*completion.context).request); break;
  }
  return true;
}

}  // namespace weft::fabric
