#include "transports/tether/attachment.hpp"

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::tether {

Attachment::Attachment(std::shared_ptr<Tether> tether, const Message& request, Listener listener)
    : tether_(std::move(tether)), listener_(std::move(listener)), request_(request) {
  const Tether::Lock lock(tether_->mutex_);
  request_.kind = Kind::attach;
  do {
    request_.handle = ++tether_->last_handle_;
  } while (tether_->attachments_.contains(handle()));
  first_call_ = tether_->start(request_);
  tether_->attachments_.emplace(handle(), this);
}

Parcel Attachment::await(Clock::duration wait, Clock::duration timeout) {
  Tether::Lock lock(tether_->mutex_);
  const std::shared_ptr<Call> call = std::move(first_call_);
  if (!tether_->await(lock, *call, wait)) {
    base::fail(Errc::timed_out, "the memory server at {} has not answered for {}",
               tether_->address_.rail().address, base::format_duration(timeout));
  }
  const Message& reply = call->reply.message;
  if (reply.status != WEFT_OK) throw Error(static_cast<Errc>(reply.status), std::string(reply.text.get()));
  return std::move(call->reply);
}

Attachment::~Attachment() {
  Tether::Lock lock(tether_->mutex_);
  tether_->attachments_.erase(handle());
  if (!tether_->channel_) return;
  // A program that releases many regions of a frozen server waits once, and not for each.
  const bool worth_waiting = attached_ && !tether_->silent_ && !tether_->port_is_down();
  try {
    tether_->await(lock, *tether_->start({.kind = Kind::detach, .handle = handle()}),
                   std::chrono::milliseconds(worth_waiting ? 500 : 0));
  } catch (const std::bad_alloc&) {
    // The server lets go when the tether closes.
  }
}

void Attachment::on_attached(const Message& reply) {
  refused_ = reply.status == WEFT_ERROR_NO_PATH;
  if (reply.status != WEFT_OK) {
    // What has become of the region while the tether was broken, only the service knows.
    if (established_ && (reply.status == WEFT_ERROR_LEASE_ENDED || reply.status == WEFT_ERROR_STALE_EPOCH)) {
      outdated_ = true;
      on_revoked();
    }
    return;
  }
  if (retired_) return;
  const bool again = std::exchange(established_, true);
  if (!again) {
    size_bytes_ = reply.size_bytes;
    writable_ = (reply.flags & Message::writable) != 0;
  }
  key_ = reply.key;
  address_ = reply.address;
  keyed_ = (reply.flags & Message::keyed) != 0;
  attached_ = true;
  ++changes_;
  if (!again) return tell(News::attached, {});
  tell(News::restored, fmt::format("the region's memory server at {} is reached by a new connection",
                                   tether_->address_.rail().address));
}

// A copy that is given up ends its holds just as a lease does.
void Attachment::on_revoked() {
  if (is_ordered()) outdated_ = true;
  const bool known = ended_.exchange(true);
  ++changes_;
  if (!known) tell(outdated_ ? News::outdated : News::revoked, "the memory server has ended the lease");
}

void Attachment::on_outdated() {
  if (!outdated_.exchange(true)) tell(News::outdated, "the region has left its memory server");
}

void Attachment::retire() noexcept try {
  const Tether::Lock lock(tether_->mutex_);
  // A server that has given no word of it has been replaced for its silence.
  if (!outdated_.exchange(true)) tether_->deserted_ = true;
  retired_ = true;
  attached_ = false;
  ended_ = true;
  ++changes_;
  if (!tether_->channel_) return;
  tether_->letting_go_.push_back(handle());
  tether_->start({.kind = Kind::ping});
  tether_->monitor_.ring();
} catch (const std::bad_alloc&) {
  // The server lets go when the region is released.
}

void Attachment::on_broken() {
  refused_ = false;
  keyed_ = false;
  ++changes_;
  if (!attached_.exchange(false) || ended_) return;
  tell(News::broken, fmt::format("the connection to the region's memory server at {} has ended",
                                 tether_->address_.rail().address));
}

}  // namespace weft::tether
