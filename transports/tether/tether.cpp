#include "transports/tether/tether.hpp"

#include "base/log.hpp"
#include "transports/tether/attachment.hpp"

namespace weft::tether {

std::shared_ptr<Call> Tether::call(const Message& request) {
  const Lock lock(mutex_);
  return start(request);
}

void Tether::tell(const Message& request) noexcept {
  const Lock lock(mutex_);
  try {
    if (channel_) send(request);
  } catch (const std::bad_alloc&) {
    // Whatever is only told is also implied by a later request, or by the tether's end.
  }
}

void Tether::catch_up() noexcept {
  serve();
  monitor_.ring();
}

bool Tether::connected() const noexcept {
  const Lock lock(mutex_);
  return channel_.has_value();
}

std::string Tether::local_host() const {
  const Lock lock(mutex_);
  if (!channel_) base::fail(Errc::peer_lost, "the memory server at {} is gone", address_.rail().address);
  return Address::of(channel_->socket()).host();
}

void Tether::use_port(std::string interface, std::uint16_t partition) {
  if (partition != 0) partition_ = partition;
  const Lock lock(mutex_);
  port_ = std::move(interface);
}

std::string Tether::port() const {
  const Lock lock(mutex_);
  return port_;
}

void Tether::report_failure(base::Status status) noexcept {
  const Lock lock(mutex_);
  const std::string text =
      fmt::format("the rail from {} to the memory server at {} has failed ({}), and the others take its work",
                  port_, address_.rail().address, make_error_code(static_cast<Errc>(status)).message());
  base::log(base::LogLevel::warning, "{}", text);
  for (const auto& [handle, attachment] : attachments_) attachment->on_port_change(text);
}

void Tether::check_port(const PortWatch& ports) {
  const Lock lock(mutex_);
  const bool down = !port_.empty() && ports.is_down(port_);
  if (port_down_.exchange(down) == down) return;
  const std::string text = fmt::format("the port {}, on the way to the region's memory server at {}, is {}",
                                       port_, address_.rail().address, down ? "down" : "up again");
  for (const auto& [handle, attachment] : attachments_) attachment->on_port_change(text);
  if (!down && !channel_ && !attachments_.empty()) dial();
}

std::shared_ptr<Call> Tether::start(Message request) {
  auto call = std::make_shared<Call>();
  if (!channel_) dial();
  if (!channel_) {
    finish(*call, errno);
    return call;
  }
  if (++last_call_ == 0) ++last_call_;
  request.call = last_call_;
  calls_[request.call] = call;
  send(request);
  return call;
}

void Tether::send(Message request) {
  request.server = server_;
  channel_->send(request);
  if (channel_->has_unsent()) monitor_.ring();
}

void Tether::dial() {
  base::Fd socket = address_.dial();
  if (!socket) return;
  if (port_.empty() && !address_.is_local()) port_ = interface_at(Address::of(socket.get()).host()).name;
  channel_.emplace(std::move(socket));
  for (const auto& [handle, attachment] : attachments_) {
    if (!attachment->ended()) start(attachment->request_);
  }
  monitor_.ring();
}

bool Tether::await(Lock& lock, const Call& call, Clock::duration timeout) {
  const bool answered = answered_.wait_for(lock, timeout, [&] { return call.done.load(); });
  if (!answered && timeout != Clock::duration::zero()) silent_ = true;
  return answered;
}

void Tether::finish(Call& call, int number) {
  call.reply.message.status = number == EMFILE ? WEFT_ERROR_SYSTEM : WEFT_ERROR_PEER_LOST;
  call.reply.message.text.set(fmt::format("cannot reach the memory server at {}: {}", address_.rail().address,
                                          base::system_reason(number)));
  call.done = true;
}

pollfd Tether::interest(bool& soon) const noexcept {
  const Lock lock(mutex_);
  if (!channel_) return {.fd = -1};
  soon |= !letting_go_.empty();
  return {.fd = channel_->socket(),
          .events = static_cast<short>(POLLIN | (channel_->has_unsent() ? POLLOUT : 0))};
}

void Tether::serve() noexcept {
  const Lock lock(mutex_);
  if (!channel_) return;
  channel_->flush();
  while (std::optional<Parcel> parcel = channel_->receive()) dispatch(std::move(*parcel));

  std::erase_if(letting_go_, [this](std::uint32_t handle) {
    const auto found = attachments_.find(handle);
    if (found != attachments_.end() && found->second->one_sided_ != 0) return false;
    send({.kind = Kind::detach, .handle = handle});
    return true;
  });
  if (channel_->failure() != 0) break_off(channel_->failure());
  answered_.notify_all();
}

void Tether::dispatch(Parcel parcel) {
  silent_ = false;
  deserted_ = false;
  const Message& message = parcel.message;
  const auto found = attachments_.find(message.handle);
  Attachment* const attachment = found == attachments_.end() ? nullptr : found->second;

  if (message.kind == Kind::sessions_cut) {
    ++generation_;
    for (const auto& [handle, each] : attachments_) ++each->changes_;
  } else if (message.kind == Kind::revoked && attachment != nullptr) {
    attachment->on_revoked();
    if (!attachment->is_mapped()) letting_go_.push_back(message.handle);
  } else if (message.kind == Kind::outdated && attachment != nullptr) {
    attachment->on_outdated();
  } else if (message.kind == Kind::reply) {
    // Of the requests that name a handle, only `attach` leaves it in the table.
    if (attachment != nullptr) attachment->on_attached(message);
    if (auto waiting = calls_.extract(message.call)) {
      waiting.mapped()->reply = std::move(parcel);
      waiting.mapped()->done = true;
    }
  }
}

void Tether::break_off(int number) {
  channel_.reset();
  ++generation_;
  letting_go_.clear();
  for (const auto& [handle, attachment] : attachments_) attachment->on_broken();
  for (const auto& [id, call] : std::exchange(calls_, {})) finish(*call, number);
}

}  // namespace weft::tether
