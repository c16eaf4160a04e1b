#include "transports/tether/attachment.hpp"

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::tether {

Attachment::Attachment(std::shared_ptr<Tether> tether, const Message& request, Clock::duration timeout,
                       Listener listener, Parcel& reply)
    : tether_(std::move(tether)), listener_(std::move(listener)), request_(request) {
  Tether::Lock lock(tether_->mutex_);
  request_.kind = Kind::attach;
  do {
    request_.handle = ++tether_->last_handle_;
  } while (tether_->attachments_.contains(handle()));
  const std::shared_ptr<Call> call = tether_->start(request_);
  tether_->attachments_.emplace(handle(), this);

  const bool answered = tether_->await(lock, *call, timeout);
  if (answered && call->reply.message.status == WEFT_OK) {
    reply = std::move(call->reply);
    return;
  }
  forget(lock, {});
  if (!answered) {
    base::fail(Errc::timed_out, "the memory server at {} has not answered for {}",
               tether_->address_.rail().address, base::format_duration(timeout));
  }
  const Message& refusal = call->reply.message;
  throw Error(static_cast<Errc>(refusal.status), std::string(refusal.text.get()));
}

Attachment::~Attachment() {
  Tether::Lock lock(tether_->mutex_);
  // A program that releases many regions of a frozen server waits once, and not for each.
  forget(lock, std::chrono::milliseconds(tether_->silent_ ? 0 : 500));
}

void Attachment::forget(Tether::Lock& lock, Clock::duration wait) noexcept {
  tether_->attachments_.erase(handle());
  if (!tether_->channel_) return;
  try {
    tether_->await(lock, *tether_->start({.kind = Kind::detach, .handle = handle()}), wait);
  } catch (const std::bad_alloc&) {
    // The server lets go when the tether closes.
  }
}

void Attachment::on_attached(const Message& reply) {
  if (reply.status == WEFT_OK) {
    key_ = reply.key;
    address_ = reply.address;
    keyed_ = (reply.flags & Message::keyed) != 0;
    established_ = true;
    if (std::exchange(cut_off_, false)) listener_(News::restored);
  } else if (established_ && reply.status == WEFT_ERROR_LEASE_ENDED) {
    on_revoked();
  }
}

void Attachment::on_revoked() {
  if (!ended_.exchange(true)) listener_(News::revoked);
}

void Attachment::on_broken() {
  keyed_ = false;
  if (established_ && !ended_ && !std::exchange(cut_off_, true)) listener_(News::server_gone);
}

}  // namespace weft::tether
