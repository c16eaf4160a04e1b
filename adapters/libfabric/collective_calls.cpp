// fi_collective, and fi_join.
#include "adapters/libfabric/calls.hpp"
#include "adapters/libfabric/datatypes.hpp"
#include "adapters/libfabric/groups.hpp"

namespace weft::provider {
namespace {

using u64 = std::uint64_t;
using Size = std::size_t;
using collective::Kind;

std::optional<Kind> kind_of(fi_collective_op kind, fi_datatype datatype, fi_op op) noexcept {
  if (kind == FI_BARRIER) return Kind::barrier;
  if (kind == FI_BROADCAST && datatype <= FI_DOUBLE) return Kind::broadcast;
  if ((kind != FI_REDUCE && kind != FI_ALLREDUCE) || op > FI_BXOR || !is_defined(datatype, op))
    return std::nullopt;
  return kind == FI_REDUCE ? Kind::reduce : Kind::allreduce;
}

/// With `whole`, `flags` are all that count. Else the endpoint's are added.
ssize_t start(fid_ep* ep, const fi_msg_collective& m, const void* input, Size count, void* output, u64 flags,
              bool whole = false) noexcept {
  const std::optional<Kind> kind = kind_of(m.coll, m.datatype, m.op);
  if (!kind) return -FI_EOPNOTSUPP;
  Size size = 0;
  if (kind != Kind::barrier &&
      __builtin_mul_overflow(count, program::width_of(element_of(m.datatype)), &size))
    return -FI_EMSGSIZE;
  const Groups::Call call{*kind,
                          m.coll_addr,
                          flags,
                          m.context,
                          {static_cast<const std::byte*>(input), size},
                          output,
                          m.root_addr,
                          element_of(m.datatype),
                          combine_of(m.op)};
  return Endpoint::start(ep, [&](Endpoint& self) {
    Groups::Call own = call;
    if (!whole) own.flags |= self.transmit_flags();
    return self.groups().start(own);
  });
}

ssize_t barrier(fid_ep* ep, fi_addr_t group, u64 flags, void* context) noexcept {
  return start(ep, {.coll_addr = group, .coll = FI_BARRIER, .context = context}, nullptr, 0, nullptr, flags);
}

}  // namespace

int query_collective(fid_domain* /*domain*/, fi_collective_op kind, fi_collective_attr* attributes,
                     std::uint64_t /*flags*/) noexcept {
  if (!kind_of(kind, attributes->datatype, attributes->op)) return -FI_EOPNOTSUPP;
  const Size width = kind == FI_BARRIER ? 1 : program::width_of(element_of(attributes->datatype));
  attributes->datatype_attr = {SSIZE_MAX / width, width};
  attributes->max_members = UINT32_MAX;
  attributes->mode = 0;
  return 0;
}

// A group is a set of addresses, so only fi_join_collective can name one.
int join(fid_ep* endpoint, const void* address, std::uint64_t flags, fid_mc** group, void* context) noexcept {
  if ((flags & FI_COLLECTIVE) == 0) return -FI_EBADFLAGS;
  const fid_av_set* const given = static_cast<const fi_collective_addr*>(address)->set;
  const AddressSet* const set =
      given != nullptr ? AddressSet::checked(const_cast<fid*>(&given->fid)) : nullptr;
  if (set == nullptr) return -FI_EINVAL;
  return Endpoint::start(endpoint, [&](Endpoint& self) {
    return self.groups().join(*set, (flags & FI_MULTICAST) != 0, group, context);
  });
}

constinit fi_ops_collective collective_calls{
    .size = sizeof(fi_ops_collective),
    .barrier = [](fid_ep* ep, fi_addr_t group, void* context) { return barrier(ep, group, 0, context); },
    .broadcast =
        [](fid_ep* ep, void* array, Size count, void*, fi_addr_t group, fi_addr_t root, fi_datatype type,
           u64 flags, void* context) {
          return start(ep,
                       {.coll_addr = group,
                        .root_addr = root,
                        .coll = FI_BROADCAST,
                        .datatype = type,
                        .context = context},
                       array, count, array, flags);
        },
    .alltoall = unsupported,
    .allreduce =
        [](fid_ep* ep, const void* input, Size count, void*, void* output, void*, fi_addr_t group,
           fi_datatype type, fi_op op, u64 flags, void* context) {
          return start(
              ep, {.coll_addr = group, .coll = FI_ALLREDUCE, .datatype = type, .op = op, .context = context},
              input, count, output, flags);
        },
    .allgather = unsupported,
    .reduce_scatter = unsupported,
    .reduce =
        [](fid_ep* ep, const void* input, Size count, void*, void* output, void*, fi_addr_t group,
           fi_addr_t root, fi_datatype type, fi_op op, u64 flags, void* context) {
          return start(ep,
                       {.coll_addr = group,
                        .root_addr = root,
                        .coll = FI_REDUCE,
                        .datatype = type,
                        .op = op,
                        .context = context},
                       input, count, output, flags);
        },
    .scatter = unsupported,
    .gather = unsupported,
    .msg = [](fid_ep* ep, const fi_msg_collective* m, fi_ioc* results, void**, Size result_count,
              u64 flags) -> ssize_t {
      if (m->iov_count > 1 || result_count > 1) return -FI_EINVAL;
      const fi_ioc input = m->iov_count == 1 ? *m->msg_iov : fi_ioc{};
      const fi_ioc output = m->coll == FI_BROADCAST ? input : result_count == 1 ? *results : fi_ioc{};
      if (output.addr != nullptr && output.count < input.count) return -FI_EINVAL;
      return start(ep, *m, input.addr, input.count, output.addr, flags, true);
    },
    .barrier2 = barrier};

}  // namespace weft::provider
