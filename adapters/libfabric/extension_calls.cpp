// <weft/fi_ext.h>
#include "adapters/libfabric/calls.hpp"
#include "adapters/libfabric/endpoint.hpp"

namespace weft::provider {
namespace {

using u64 = std::uint64_t;

bool gather(courier::Buffer& buffer, const fi_weft_msg& message) noexcept {
  return provider::gather(buffer, message.vectors, message.vector_count, [](const fi_weft_vector& vector) {
    return courier::Vector{static_cast<std::byte*>(vector.iov.iov_base), vector.iov.iov_len, vector.stride,
                           vector.count};
  });
}

ssize_t send(fid_ep* ep, const fi_weft_msg* m, u64 flags) noexcept {
  const bool is_tagged = (flags & FI_TAGGED) != 0;
  Request request{Verb::send, FI_SEND | (is_tagged ? FI_TAGGED : FI_MSG),
                  flags,      m->addr,
                  m->context, is_tagged ? m->tag : 0,
                  m->data};
  if (!gather(request.buffer, *m)) return -FI_EINVAL;
  return Endpoint::start(ep, [&](Endpoint& self) { return self.transmit(request); });
}

ssize_t receive(fid_ep* ep, const fi_weft_msg* m, u64 flags) noexcept {
  courier::Buffer buffer;
  if (!gather(buffer, *m)) return -FI_EINVAL;
  const Receive request = (flags & FI_TAGGED) != 0
                              ? Receive{Space::tagged, flags, m->addr, m->context, m->tag, m->ignore}
                              : Receive{Space::plain, flags, m->addr, m->context};
  return Endpoint::start(ep, [&](Endpoint& self) { return self.receive(request, buffer); });
}

template <Verb verb>
ssize_t transfer(fid_ep* ep, const fi_weft_msg* m, const fi_weft_rma_vector* target, u64 flags) noexcept {
  Request request{verb,   FI_RMA | (verb == Verb::read ? FI_READ : FI_WRITE), flags, m->addr, m->context, 0,
                  m->data};
  request.access = {target->key, target->addr, target->len, target->stride, target->count};
  u64 size = 0;
  u64 extent = 0;
  if (!gather(request.buffer, *m) ||
      !courier::measure(target->len, target->stride, target->count, size, extent) ||
      size != request.buffer.size()) {
    return -FI_EINVAL;
  }
  return Endpoint::start(ep, [&](Endpoint& self) { return self.transmit(request); });
}

}  // namespace

constinit fi_weft_ops extension_calls{
    .size = sizeof(fi_weft_ops),
    .send = send,
    .recv = receive,
    .write = transfer<Verb::write>,
    .read = transfer<Verb::read>,
    .chain_start =
        [](fid_ep* ep) { return Endpoint::start(ep, [](Endpoint& self) { return self.start_chain(); }); },
    .chain_end =
        [](fid_ep* ep, void* context) {
          return Endpoint::start(ep, [&](Endpoint& self) { return self.end_chain(context); });
        },
    .bind_events =
        [](fid_domain* domain, fid_eq* eq) {
          EventQueue* const queue = eq != nullptr ? EventQueue::checked(&eq->fid) : nullptr;
          return queue == nullptr ? -FI_EINVAL
                                  : guarded([&] { return Domain::of(domain).bind_events(*queue); });
        },
    .av_export =
        [](fid_av* av, void* buffer, std::size_t* size) {
          return AddressVector::enter(av, [&](AddressVector& self) { return self.export_to(buffer, *size); });
        },
    .av_import =
        [](fid_av* av, const void* buffer, std::size_t size) {
          return AddressVector::enter(av, [&](AddressVector& self) {
            return self.import_from({static_cast<const std::byte*>(buffer), size});
          });
        },
    .av_insert_region =
        [](fid_av* av, const char* ticket, fi_addr_t* address) {
          if (ticket == nullptr || address == nullptr) return -FI_EINVAL;
          return AddressVector::enter(av, [&](AddressVector& self) {
            *address = self.insert_region(ticket);
            return 0;
          });
        }};

}  // namespace weft::provider
