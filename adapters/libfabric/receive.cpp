// An endpoint's receives, and its reports of all that peers do to it.
#include "adapters/libfabric/endpoint.hpp"

namespace weft::provider {
namespace {

using courier::Operation;
using courier::Record;

constexpr std::uint64_t common_flags = FI_COMPLETION | FI_MORE | FI_TAGGED | FI_MSG | FI_REMOTE_CQ_DATA;
constexpr std::uint64_t tagged_flags = FI_PEEK | FI_CLAIM | FI_DISCARD;

constexpr std::uint64_t data_flag(unsigned record_flags) noexcept {
  return (record_flags & Record::has_data) != 0 ? FI_REMOTE_CQ_DATA : 0;
}

}  // namespace

inline ssize_t Endpoint::admit(const Receive& request, courier::Peer*& source) {
  if (!enabled_) [[unlikely]]
    return -FI_EOPBADSTATE;
  if (!courier_->has_room_for_receive()) [[unlikely]]
    return -FI_EAGAIN;
  if (request.from == FI_ADDR_UNSPEC || (caps_ & FI_DIRECTED_RECV) == 0) return 0;
  source = peer_at(request.from);
  return source != nullptr ? 0 : -FI_EINVAL;
}

inline Operation& Endpoint::operation_for(const Receive& request, courier::Peer* source) {
  Operation& receive = courier_->make(Verb::receive);
  const bool is_tagged = request.space == Space::tagged;
  receive.space = request.space;
  receive.flags = !is_tagged && (request.flags & FI_MULTI_RECV) != 0 ? std::uint32_t{Operation::shared} : 0;
  receive.peer = source;
  receive.tag = request.tag;
  receive.ignore = request.ignore;
  receive.owner = this;
  receive.context = request.context;
  receive.label =
      FI_RECV | (is_tagged ? FI_TAGGED : FI_MSG) | ((request.flags | receive_.always) & FI_COMPLETION);
  return receive;
}

ssize_t Endpoint::receive(const Receive& request, void* bytes, std::size_t size) {
  courier::Peer* source = nullptr;
  if (const ssize_t refusal = admit(request, source)) return refusal;
  Operation& receive = operation_for(request, source);
  receive.buffer.assign(bytes, size);
  courier_->post(receive);
  return 0;
}

ssize_t Endpoint::receive(const Receive& request, const courier::Buffer& buffer) {
  const std::uint64_t flags = request.flags;
  if ((flags & ~(common_flags | (request.space == Space::tagged ? tagged_flags : FI_MULTI_RECV))) != 0 ||
      (flags & tagged_flags) == FI_DISCARD) {
    return -FI_EBADFLAGS;
  }
  if ((flags & FI_MULTI_RECV) != 0 && !buffer.is_flat()) return -FI_EINVAL;
  const bool takes_claim = (flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM;
  Receive checked = request;
  if (takes_claim) checked.from = FI_ADDR_UNSPEC;
  courier::Peer* source = nullptr;
  if (const ssize_t refusal = admit(checked, source)) return refusal;
  if ((flags & FI_PEEK) != 0) return peek(request, source);

  courier::Arrival::Owned claimed;
  if (takes_claim) {
    const auto entry = claimed_.extract(request.context);
    if (!entry) return -FI_EINVAL;
    claimed = std::move(entry.mapped());
  }
  if (claimed && (flags & FI_DISCARD) != 0) {
    report_arrival({{request.context, FI_RECV | FI_TAGGED}}, claimed->peer, 0, true);
    discard(std::move(claimed));
    return 0;
  }
  Operation& receive = operation_for(request, source);
  receive.buffer = buffer;
  claimed ? courier_->receive(receive, std::move(claimed)) : courier_->post(receive);
  return 0;
}

ssize_t Endpoint::peek(const Receive& request, courier::Peer* source) {
  if (!receive_.queue) return -FI_ENOCQ;
  const bool claims = (request.flags & (FI_CLAIM | FI_DISCARD)) == FI_CLAIM;
  if (claims && claimed_.contains(request.context)) return -FI_EINVAL;
  const courier::Wish wish{request.tag, request.ignore, source};
  courier::Arrival* arrival = courier_->peek(Space::tagged, wish);
  if (arrival == nullptr && progress()) arrival = courier_->peek(Space::tagged, wish);

  fi_cq_tagged_entry entry{.op_context = request.context, .flags = FI_RECV | FI_TAGGED, .tag = request.tag};
  if (arrival == nullptr) {
    // A probe that waits for a dead peer has to end too.
    const base::Status status = source != nullptr ? courier_->watch(*source) : WEFT_OK;
    receive_.queue->add_error(
        {.entry = entry, .error = status != WEFT_OK ? errno_of(status) : FI_ENOMSG, .status = status}, 0,
        nullptr);
    return 0;
  }
  entry.flags |= data_flag(arrival->record.flags);
  entry.len = arrival->size_bytes();
  entry.data = arrival->record.data;
  entry.tag = arrival->record.tag;
  report_arrival({entry}, arrival->peer, 0, true);
  if (claims) claimed_.emplace(request.context, courier_->claim(*arrival));
  if ((request.flags & FI_DISCARD) != 0) discard(courier_->claim(*arrival));
  return 0;
}

void Endpoint::discard(courier::Arrival::Owned arrival) {
  courier_->receive(courier_->make(Verb::receive), std::move(arrival));
}

inline void Endpoint::report_arrival(Completion completion, const courier::Peer& sender,
                                     std::size_t lost_bytes, bool wanted) {
  if (!receive_.queue) return;
  const courier::Name* stranger = nullptr;
  if ((caps_ & FI_SOURCE) != 0) {
    completion.source = addresses_->address_of(sender.name);
    if (completion.source == FI_ADDR_NOTAVAIL && (caps_ & FI_SOURCE_ERR) != 0) {
      stranger = &sender.name;
      if (completion.error == 0) completion.error = FI_EADDRNOTAVAIL;
    }
  }
  if (completion.error != 0) [[unlikely]] {
    receive_.queue->add_error(completion, lost_bytes, stranger);
  } else if (wanted) {
    receive_.queue->add(completion);
  }
}

void Endpoint::on_end(const Operation& operation) {
  if (operation.verb != Verb::receive) return report_request(operation);
  const bool is_plain = operation.status == WEFT_OK &&
                        !operation.has(Operation::shared | Operation::releases) &&
                        !operation.is_truncated() && operation.buffer.is_flat() &&
                        (operation.label & FI_COMPLETION) != 0 && (caps_ & FI_SOURCE) == 0 && receive_.queue;
  if (!is_plain) return report_receive(operation);
  receive_.queue->add({{operation.context, (operation.label & ~FI_COMPLETION) | data_flag(operation.flags),
                        operation.size_bytes, operation.buffer.data(), operation.data, operation.tag}});
  count(receives, true);
}

void Endpoint::report_receive(const Operation& receive) {
  const std::uint64_t released = receive.has(Operation::releases) ? FI_MULTI_RECV : 0;
  const std::uint64_t flags = (receive.label & ~FI_COMPLETION) | released;
  if (receive.status != WEFT_OK) [[unlikely]] {
    count(receives, false);
    if (!receive_.queue) return;
    return receive_.queue->add_error(
        {.entry = {.op_context = receive.context, .flags = flags, .tag = receive.tag},
         .error = errno_of(receive.status),
         .status = receive.status},
        0, nullptr);
  }
  if (receive.has(Operation::shared)) [[unlikely]] {
    if (receive_.queue) receive_.queue->add({{receive.context, released}});
    return;
  }
  const std::size_t size = std::min(receive.size_bytes, receive.buffer.size());
  count(receives, !receive.is_truncated());
  report_arrival(
      {.entry = {receive.context, flags | data_flag(receive.flags), size,
                 receive.buffer.is_flat() ? receive.buffer.data() : nullptr, receive.data, receive.tag},
       .error = receive.is_truncated() ? FI_ETRUNC : 0},
      *receive.peer, receive.size_bytes - size, (receive.label & FI_COMPLETION) != 0 || released != 0);
}

void Endpoint::on_access(const courier::Peer& peer, const Record& request, std::uint64_t size_bytes) {
  const bool is_atomic = request.kind == courier::Kind::atomic;
  const bool fetches = request.kind == courier::Kind::read || (request.flags & Record::fetches) != 0;
  count(fetches ? remote_reads : remote_writes, true);
  if ((request.flags & Record::has_data) == 0) return;
  report_arrival({{.flags = (is_atomic ? FI_ATOMIC : FI_RMA) | (fetches ? FI_REMOTE_READ : FI_REMOTE_WRITE) |
                            FI_REMOTE_CQ_DATA,
                   .len = size_bytes,
                   .data = request.data}},
                 peer, 0, true);
}

}  // namespace weft::provider
