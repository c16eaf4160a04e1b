// fi_msg and fi_tagged.
#include "adapters/libfabric/calls.hpp"
#include "adapters/libfabric/endpoint.hpp"

namespace weft::provider {
namespace {

using u64 = std::uint64_t;
using Size = std::size_t;

constexpr Space plain = Space::plain;
constexpr Space tagged = Space::tagged;
constexpr u64 inject = FI_INJECT | Endpoint::silent;

// Each takes the flags of the call, or else the endpoint's own.

[[gnu::always_inline]] inline ssize_t send(fid_ep* ep, Space space, const void* bytes, Size size,
                                           fi_addr_t to, u64 tag, u64 data, u64 flags,
                                           void* context) noexcept {
  return Endpoint::start(ep, [&](Endpoint& self) {
    const u64 defaults = (flags & Endpoint::silent) != 0 ? 0 : self.transmit_flags();
    return self.send(space, bytes, size, to, tag, data, flags | defaults, context);
  });
}

ssize_t send_vector(fid_ep* ep, Space space, const iovec* iov, Size count, fi_addr_t to, u64 tag, u64 data,
                    std::optional<u64> given, void* context) noexcept {
  return Endpoint::start(ep, [&](Endpoint& self) -> ssize_t {
    const u64 flags = given.value_or(self.transmit_flags());
    if (count == 1) return self.send(space, iov->iov_base, iov->iov_len, to, tag, data, flags, context);
    Request request{Verb::send, FI_SEND | (space == tagged ? FI_TAGGED : FI_MSG), flags, to, context, tag,
                    data};
    return gather(request.buffer, iov, count) ? self.transmit(request) : -FI_EINVAL;
  });
}

[[gnu::always_inline]] inline ssize_t receive(fid_ep* ep, Space space, void* bytes, Size size, fi_addr_t from,
                                              u64 tag, u64 ignore, void* context) noexcept {
  return Endpoint::start(ep, [&](Endpoint& self) {
    return self.receive({space, self.receive_flags(), from, context, tag, ignore}, bytes, size);
  });
}

ssize_t receive_vector(fid_ep* ep, Space space, const iovec* iov, Size count, fi_addr_t from, u64 tag,
                       u64 ignore, std::optional<u64> given, void* context) noexcept {
  return Endpoint::start(ep, [&](Endpoint& self) -> ssize_t {
    const u64 flags = given.value_or(self.receive_flags() & ~(space == tagged ? FI_MULTI_RECV : 0));
    courier::Buffer buffer;
    // A peek has no buffer, whatever its caller has left in the message.
    if ((flags & (FI_PEEK | FI_DISCARD)) == 0 && !gather(buffer, iov, count)) return -FI_EINVAL;
    return self.receive({space, flags, from, context, tag, ignore}, buffer);
  });
}

}  // namespace

constinit fi_ops_msg message_calls{
    .size = sizeof(fi_ops_msg),
    .recv = [](fid_ep* ep, void* bytes, Size size, void*, fi_addr_t from,
               void* context) { return receive(ep, plain, bytes, size, from, 0, 0, context); },
    .recvv = [](fid_ep* ep, const iovec* iov, void**, Size count, fi_addr_t from,
                void* context) { return receive_vector(ep, plain, iov, count, from, 0, 0, {}, context); },
    .recvmsg =
        [](fid_ep* ep, const fi_msg* m, u64 flags) {
          return receive_vector(ep, plain, m->msg_iov, m->iov_count, m->addr, 0, 0, flags, m->context);
        },
    .send = [](fid_ep* ep, const void* bytes, Size size, void*, fi_addr_t to,
               void* context) { return send(ep, plain, bytes, size, to, 0, 0, 0, context); },
    .sendv = [](fid_ep* ep, const iovec* iov, void**, Size count, fi_addr_t to,
                void* context) { return send_vector(ep, plain, iov, count, to, 0, 0, {}, context); },
    .sendmsg =
        [](fid_ep* ep, const fi_msg* m, u64 flags) {
          return send_vector(ep, plain, m->msg_iov, m->iov_count, m->addr, 0, m->data, flags, m->context);
        },
    .inject = [](fid_ep* ep, const void* bytes, Size size,
                 fi_addr_t to) { return send(ep, plain, bytes, size, to, 0, 0, inject, nullptr); },
    .senddata =
        [](fid_ep* ep, const void* bytes, Size size, void*, u64 data, fi_addr_t to, void* context) {
          return send(ep, plain, bytes, size, to, 0, data, FI_REMOTE_CQ_DATA, context);
        },
    .injectdata =
        [](fid_ep* ep, const void* bytes, Size size, u64 data, fi_addr_t to) {
          return send(ep, plain, bytes, size, to, 0, data, inject | FI_REMOTE_CQ_DATA, nullptr);
        }};

constinit fi_ops_tagged tagged_calls{
    .size = sizeof(fi_ops_tagged),
    .recv = [](fid_ep* ep, void* bytes, Size size, void*, fi_addr_t from, u64 tag, u64 ignore,
               void* context) { return receive(ep, tagged, bytes, size, from, tag, ignore, context); },
    .recvv =
        [](fid_ep* ep, const iovec* iov, void**, Size count, fi_addr_t from, u64 tag, u64 ignore,
           void* context) { return receive_vector(ep, tagged, iov, count, from, tag, ignore, {}, context); },
    .recvmsg =
        [](fid_ep* ep, const fi_msg_tagged* m, u64 flags) {
          return receive_vector(ep, tagged, m->msg_iov, m->iov_count, m->addr, m->tag, m->ignore, flags,
                                m->context);
        },
    .send = [](fid_ep* ep, const void* bytes, Size size, void*, fi_addr_t to, u64 tag,
               void* context) { return send(ep, tagged, bytes, size, to, tag, 0, 0, context); },
    .sendv = [](fid_ep* ep, const iovec* iov, void**, Size count, fi_addr_t to, u64 tag,
                void* context) { return send_vector(ep, tagged, iov, count, to, tag, 0, {}, context); },
    .sendmsg =
        [](fid_ep* ep, const fi_msg_tagged* m, u64 flags) {
          return send_vector(ep, tagged, m->msg_iov, m->iov_count, m->addr, m->tag, m->data, flags,
                             m->context);
        },
    .inject = [](fid_ep* ep, const void* bytes, Size size, fi_addr_t to,
                 u64 tag) { return send(ep, tagged, bytes, size, to, tag, 0, inject, nullptr); },
    .senddata =
        [](fid_ep* ep, const void* bytes, Size size, void*, u64 data, fi_addr_t to, u64 tag, void* context) {
          return send(ep, tagged, bytes, size, to, tag, data, FI_REMOTE_CQ_DATA, context);
        },
    .injectdata =
        [](fid_ep* ep, const void* bytes, Size size, u64 data, fi_addr_t to, u64 tag) {
          return send(ep, tagged, bytes, size, to, tag, data, inject | FI_REMOTE_CQ_DATA, nullptr);
        }};

}  // namespace weft::provider
