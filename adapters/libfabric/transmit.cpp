// What an endpoint starts: one operation, a chain, or a message to a group.
#include <weft/fi_ext.h>

#include "adapters/libfabric/endpoint.hpp"
#include "adapters/libfabric/groups.hpp"
#include "adapters/libfabric/info.hpp"
#include "adapters/libfabric/regions.hpp"

namespace weft::provider {
namespace {

using courier::Operation;
using courier::Record;

constexpr std::uint64_t known_flags = FI_COMPLETION | FI_MORE | FI_INJECT | FI_REMOTE_CQ_DATA | FI_FENCE |
                                      FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE |
                                      FI_MATCH_COMPLETE | FI_MULTICAST | FI_TAGGED | FI_MSG |
                                      Endpoint::silent;
// With no others, a message is complete once it is in a ring.
constexpr std::uint64_t hasty_flags =
    known_flags & ~(FI_FENCE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE | FI_MULTICAST);

std::uint32_t flags_for(std::uint64_t flags, const courier::Peer* peer) noexcept {
  const auto when = [&](std::uint64_t any, std::uint32_t flag) { return (flags & any) != 0 ? flag : 0; };
  // A ring is the peer's memory, and outlasts its writer.
  const bool in_ring = peer != nullptr && peer->ring_out != nullptr;
  return when(FI_REMOTE_CQ_DATA, Record::has_data) | when(FI_FENCE, Operation::fenced) |
         when(FI_MORE, Operation::more) | when(FI_MATCH_COMPLETE, Operation::awaits_match) |
         when(Endpoint::silent, Operation::urgent) |
         when(FI_DELIVERY_COMPLETE | (in_ring ? 0 : FI_TRANSMIT_COMPLETE), Record::wants_answer);
}

}  // namespace

ssize_t Endpoint::send(Space space, const void* bytes, std::size_t size, fi_addr_t to, std::uint64_t tag,
                       std::uint64_t data, std::uint64_t flags, void* context) {
  const std::uint64_t kind = FI_SEND | (space == Space::tagged ? FI_TAGGED : FI_MSG);
  if (courier::Peer* peer =
          size <= inject_bytes && (flags & ~hasty_flags) == 0 && !chain_ ? peer_at(to) : nullptr) [[likely]] {
    const courier::Envelope envelope{
        .space = space,
        .flags = (flags & FI_REMOTE_CQ_DATA) != 0 ? std::uint8_t{Record::has_data} : std::uint8_t{},
        .size_bytes = static_cast<std::uint32_t>(size),
        .tag = tag,
        .data = data};
    if ((flags & silent) != 0) {
      if (const base::Status status = courier_->inject(*peer, envelope, bytes)) return -errno_of(status);
      count(sends, true);
      return 0;
    }
    if (courier_->send_now(*peer, envelope, bytes)) {
      count(sends, true);
      report_transmit(context, label_for_transmit(kind, flags), WEFT_OK);
      return 0;
    }
  }
  Request request{Verb::send, kind, flags, to, context, tag, data};
  request.buffer.assign(bytes, size);
  return transmit(request);
}

Operation& Endpoint::operation_for(const Request& request, courier::Peer* peer) {
  Operation& operation = courier_->make(request.verb);
  operation.space = (request.kind & FI_TAGGED) != 0 ? Space::tagged : Space::plain;
  operation.flags = flags_for(request.flags, peer);
  operation.peer = peer;
  operation.tag = request.tag;
  operation.data = request.data;
  operation.owner = this;
  operation.context = request.context;
  operation.label = label_for_transmit(request.kind, request.flags);
  operation.buffer = request.buffer;
  operation.access = request.access;
  if (const Request::Atomic* given = request.atomic) {
    operation.element = static_cast<std::uint8_t>(given->datatype);
    operation.combine = static_cast<std::uint8_t>(given->op);
    if ((request.kind & FI_READ) != 0) operation.flags |= Record::fetches;
    const std::size_t size = given->operands.size();
    operation.copy.resize(size + given->comparands.size());
    given->operands.gather(0, operation.copy.data(), size);
    given->comparands.gather(0, operation.copy.data() + size, given->comparands.size());
  } else if ((request.flags & FI_INJECT) != 0 && request.verb != Verb::read) {
    operation.keep_copy();
  }
  return operation;
}

ssize_t Endpoint::transmit(const Request& request) {
  if (!enabled_) return -FI_EOPBADSTATE;
  if ((request.flags & ~known_flags) != 0) return -FI_EBADFLAGS;
  const bool injects =
      (request.flags & FI_INJECT) != 0 && (request.verb == Verb::send || request.verb == Verb::write);
  if (injects && request.buffer.size() > inject_bytes) return -FI_EMSGSIZE;
  if (request.verb == Verb::send && Groups::is_group(request.to)) return multicast(request);
  if (!courier_->has_room_for_requests(1)) return -FI_EAGAIN;
  if (chain_ && chain_->operations.size() == FI_WEFT_MAX_CHAIN) return -FI_E2BIG;
  if (chain_ && !chain_->operations.empty() && chain_->destination != request.to) return -FI_EINVAL;

  courier::Peer* const peer = peer_at(request.to);
  std::shared_ptr<runtime::Region> region;
  if (peer == nullptr) {
    if (region = addresses_->region_at(request.to); !region) return -FI_EINVAL;
    if (const int refusal = regions().admit(request)) return refusal;
  }
  Operation& operation = operation_for(request, peer);
  if (chain_) {
    operation.flags |= std::uint32_t{Record::wants_answer} | Operation::more;
    if (!chain_->operations.empty()) operation.flags |= Record::linked;
    chain_->destination = request.to;
    chain_->region = std::move(region);
    chain_->label |= request.kind;
    chain_->add(operation);
  } else if (region) {
    regions_->prepare(operation, std::move(region));
    if ((request.flags & FI_MORE) == 0) regions_->submit();
  } else {
    courier_->post(operation);
  }
  return 0;
}

ssize_t Endpoint::multicast(const Request& request) {
  const std::vector<courier::Peer*>* const members = groups().members_of(request.to);
  if (members == nullptr || chain_) return -FI_EINVAL;
  if (!courier_->has_room_for_requests(members->size())) return -FI_EAGAIN;
  auto bundle = std::make_unique<Bundle>(*this);
  bundle->context = request.context;
  bundle->label = label_for_transmit(request.kind, request.flags);
  for (courier::Peer* member : *members) {
    if (member->name.id != courier_->name().id) bundle->add(operation_for(request, member));
  }
  Bundle::launch(std::move(bundle));
  return 0;
}

int Endpoint::start_chain() {
  if (!enabled_ || chain_) return -FI_EOPBADSTATE;
  chain_ = std::make_unique<Bundle>(*this);
  chain_->is_chain = true;
  chain_->label = FI_COMPLETION;
  return 0;
}

int Endpoint::end_chain(void* context) {
  if (!chain_) return -FI_EOPBADSTATE;
  chain_->context = context;
  if (!chain_->operations.empty()) chain_->operations.back()->flags &= ~std::uint32_t{Operation::more};
  Bundle::launch(std::move(chain_));
  return 0;
}

void Endpoint::Bundle::add(Operation& operation) {
  operation.owner = this;
  operation.context = reinterpret_cast<void*>(operations.size());
  operations.push_back(&operation);
}

void Endpoint::Bundle::launch(std::unique_ptr<Bundle> bundle) {
  Bundle& self = *bundle;
  Endpoint& endpoint = self.endpoint_;
  endpoint.bundles_.emplace(&self, std::move(bundle));
  // One more, so that it outlasts this loop.
  self.pending_ = self.operations.size() + 1;
  for (Operation* operation : self.operations)
    self.region ? endpoint.regions().prepare(*operation, self.region) : endpoint.courier_->post(*operation);
  if (self.region) endpoint.regions().submit();
  self.end_one();
}

void Endpoint::Bundle::on_end(const Operation& operation) {
  if (is_chain) endpoint_.count_transmit(operation.label, operation.status == WEFT_OK);
  if (const auto number = reinterpret_cast<std::uintptr_t>(operation.context);
      operation.status != WEFT_OK && number < failed_) {
    status_ = operation.status;
    failed_ = number;
  }
  end_one();
}

void Endpoint::Bundle::end_one() {
  if (--pending_ != 0) return;
  if (!is_chain) endpoint_.count_transmit(label, status_ == WEFT_OK);
  endpoint_.report_transmit(context, label, status_, is_chain && status_ != WEFT_OK ? failed_ : 0);
  endpoint_.bundles_.erase(this);
}

void Endpoint::count_transmit(std::uint64_t label, bool succeeded) noexcept {
  count((label & FI_READ) != 0 ? reads : (label & FI_WRITE) != 0 ? writes : sends, succeeded);
}

void Endpoint::report_transmit(void* context, std::uint64_t label, base::Status status, std::uint64_t data) {
  if (!transmit_.queue) return;
  const fi_cq_tagged_entry entry{.op_context = context, .flags = label & ~FI_COMPLETION, .data = data};
  if (status != WEFT_OK) [[unlikely]] {
    transmit_.queue->add_error({.entry = entry, .error = errno_of(status), .status = status}, 0, nullptr);
  } else if ((label & FI_COMPLETION) != 0) {
    transmit_.queue->add({entry});
  }
}

void Endpoint::report_request(const Operation& operation) {
  count_transmit(operation.label, operation.status == WEFT_OK);
  report_transmit(operation.context, operation.label, operation.status);
}

}  // namespace weft::provider
