// fi_rma.
#include "adapters/libfabric/calls.hpp"
#include "adapters/libfabric/endpoint.hpp"

namespace weft::provider {
namespace {

using u64 = std::uint64_t;
using Size = std::size_t;

constexpr u64 inject = FI_INJECT | Endpoint::silent;

/// With `whole`, `flags` are all that count. Else the endpoint's are added.
ssize_t transfer(fid_ep* ep, Verb verb, const iovec* iov, Size count, fi_addr_t to, const fi_rma_iov& target,
                 u64 data, u64 flags, bool whole, void* context) noexcept {
  return Endpoint::start(ep, [&](Endpoint& self) -> ssize_t {
    Request request{verb,
                    FI_RMA | (verb == Verb::read ? FI_READ : FI_WRITE),
                    flags | (whole ? 0 : self.transmit_flags()),
                    to,
                    context,
                    0,
                    data};
    if (!gather(request.buffer, iov, count) || request.buffer.size() > target.len) return -FI_EINVAL;
    request.access = {target.key, target.addr, request.buffer.size(), 0, 1};
    return self.transmit(request);
  });
}

ssize_t transfer(fid_ep* ep, Verb verb, const void* bytes, Size size, fi_addr_t to, u64 offset, u64 key,
                 u64 data, u64 flags, void* context) noexcept {
  const iovec iov{const_cast<void*>(bytes), size};
  return transfer(ep, verb, &iov, 1, to, {offset, size, key}, data, flags, (flags & Endpoint::silent) != 0,
                  context);
}

template <Verb verb>
ssize_t transfer_vector(fid_ep* ep, const iovec* iov, void** /*descriptors*/, Size count, fi_addr_t to,
                        u64 offset, u64 key, void* context) noexcept {
  return transfer(ep, verb, iov, count, to, {offset, SIZE_MAX, key}, 0, 0, false, context);
}

template <Verb verb>
ssize_t transfer_message(fid_ep* ep, const fi_msg_rma* m, u64 flags) noexcept {
  if (m->rma_iov_count != 1) return -FI_EINVAL;
  return transfer(ep, verb, m->msg_iov, m->iov_count, m->addr, *m->rma_iov, m->data, flags, true, m->context);
}

}  // namespace

constinit fi_ops_rma memory_calls{
    .size = sizeof(fi_ops_rma),
    .read =
        [](fid_ep* ep, void* bytes, Size size, void*, fi_addr_t from, u64 offset, u64 key, void* context) {
          return transfer(ep, Verb::read, bytes, size, from, offset, key, 0, 0, context);
        },
    .readv = transfer_vector<Verb::read>,
    .readmsg = transfer_message<Verb::read>,
    .write =
        [](fid_ep* ep, const void* bytes, Size size, void*, fi_addr_t to, u64 offset, u64 key,
           void* context) { return transfer(ep, Verb::write, bytes, size, to, offset, key, 0, 0, context); },
    .writev = transfer_vector<Verb::write>,
    .writemsg = transfer_message<Verb::write>,
    .inject =
        [](fid_ep* ep, const void* bytes, Size size, fi_addr_t to, u64 offset, u64 key) {
          return transfer(ep, Verb::write, bytes, size, to, offset, key, 0, inject, nullptr);
        },
    .writedata =
        [](fid_ep* ep, const void* bytes, Size size, void*, u64 data, fi_addr_t to, u64 offset, u64 key,
           void* context) {
          return transfer(ep, Verb::write, bytes, size, to, offset, key, data, FI_REMOTE_CQ_DATA, context);
        },
    .injectdata =
        [](fid_ep* ep, const void* bytes, Size size, u64 data, fi_addr_t to, u64 offset, u64 key) {
          return transfer(ep, Verb::write, bytes, size, to, offset, key, data, inject | FI_REMOTE_CQ_DATA,
                          nullptr);
        }};

}  // namespace weft::provider
