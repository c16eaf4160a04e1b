// fi_atomic.
#include "adapters/libfabric/calls.hpp"
#include "adapters/libfabric/datatypes.hpp"
#include "adapters/libfabric/endpoint.hpp"

namespace weft::provider {
namespace {

using u64 = std::uint64_t;
using Size = std::size_t;
using Arrays = std::span<const fi_ioc>;

enum class Family { plain, fetching, comparing };

/// The most elements in one call, or 0 if the family has no such atomic.
Size limit_of(Family family, fi_datatype datatype, fi_op op) noexcept {
  const bool in_family = family == Family::comparing
                             ? op >= FI_CSWAP
                             : op < FI_CSWAP && (family == Family::fetching || op != FI_ATOMIC_READ);
  if (!in_family || !is_defined(datatype, op)) return 0;
  return courier::Courier::max_atomic_bytes / program::width_of(element_of(datatype));
}

template <Family family>
int is_valid(fid_ep* /*ep*/, fi_datatype datatype, fi_op op, Size* count) noexcept {
  return (*count = limit_of(family, datatype, op)) != 0 ? 0 : -FI_EOPNOTSUPP;
}

/// With no `flags` it takes the endpoint's.
ssize_t apply(fid_ep* ep, Family family, const fi_msg_atomic& m, Arrays comparands, Arrays results,
              std::optional<u64> flags) noexcept {
  const Size limit = limit_of(family, m.datatype, m.op);
  if (limit == 0) return -FI_EOPNOTSUPP;
  const Size width = program::width_of(element_of(m.datatype));
  const auto collect = [&](courier::Buffer& buffer, Arrays arrays) {
    return gather(buffer, arrays.data(), arrays.size(), [&](const fi_ioc& array) {
      return courier::Vector{static_cast<std::byte*>(array.addr), width, width, array.count};
    });
  };
  Request::Atomic atomic{m.datatype, m.op};
  Request request{.verb = Verb::atomic,
                  .kind = FI_ATOMIC | (family == Family::plain ? FI_WRITE : FI_READ),
                  .to = m.addr,
                  .context = m.context,
                  .data = m.data,
                  .atomic = &atomic};
  if (m.rma_iov_count != 1 || !collect(request.buffer, results) || !collect(atomic.comparands, comparands) ||
      (m.op != FI_ATOMIC_READ && !collect(atomic.operands, {m.msg_iov, m.iov_count}))) {
    return -FI_EINVAL;
  }
  const Size size = (m.op == FI_ATOMIC_READ ? request.buffer : atomic.operands).size();
  if (size / width > limit) return -FI_EMSGSIZE;
  if (size / width > m.rma_iov->count || (family != Family::plain && request.buffer.size() != size) ||
      (family == Family::comparing && atomic.comparands.size() != size)) {
    return -FI_EINVAL;
  }
  request.access = {m.rma_iov->key, m.rma_iov->addr, size, 0, 1};
  return Endpoint::start(ep, [&](Endpoint& self) {
    request.flags = flags.value_or(self.transmit_flags());
    return self.transmit(request);
  });
}

struct Where {
  fi_addr_t peer;
  u64 offset;
  u64 key;
  fi_datatype datatype;
  fi_op op;
};

ssize_t apply(fid_ep* ep, Family family, Arrays operands, Arrays comparands, Arrays results,
              const Where& where, void* context, std::optional<u64> flags = {}) noexcept {
  const fi_rma_ioc target{where.offset, SIZE_MAX, where.key};
  return apply(
      ep, family,
      {operands.data(), nullptr, operands.size(), where.peer, &target, 1, where.datatype, where.op, context},
      comparands, results, flags);
}

std::array<fi_ioc, 1> one(const void* elements, Size count) noexcept {
  return {{{const_cast<void*>(elements), count}}};
}

}  // namespace

int query_atomic(fid_domain* /*domain*/, fi_datatype datatype, fi_op op, fi_atomic_attr* attributes,
                 std::uint64_t flags) noexcept {
  if (flags != 0 && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC) return -FI_EOPNOTSUPP;
  const Size limit = limit_of(flags == 0                 ? Family::plain
                              : flags == FI_FETCH_ATOMIC ? Family::fetching
                                                         : Family::comparing,
                              datatype, op);
  if (limit == 0) return -FI_EOPNOTSUPP;
  if (attributes != nullptr) *attributes = {limit, program::width_of(element_of(datatype))};
  return 0;
}

constinit fi_ops_atomic atomic_calls{
    .size = sizeof(fi_ops_atomic),
    .write =
        [](fid_ep* ep, const void* operands, Size count, void*, fi_addr_t to, u64 offset, u64 key,
           fi_datatype type, fi_op op, void* context) {
          return apply(ep, Family::plain, one(operands, count), {}, {}, {to, offset, key, type, op}, context);
        },
    .writev =
        [](fid_ep* ep, const fi_ioc* operands, void**, Size count, fi_addr_t to, u64 offset, u64 key,
           fi_datatype type, fi_op op, void* context) {
          return apply(ep, Family::plain, Arrays(operands, count), {}, {}, {to, offset, key, type, op},
                       context);
        },
    .writemsg = [](fid_ep* ep, const fi_msg_atomic* m,
                   u64 flags) { return apply(ep, Family::plain, *m, {}, {}, flags); },
    .inject =
        [](fid_ep* ep, const void* operands, Size count, fi_addr_t to, u64 offset, u64 key, fi_datatype type,
           fi_op op) {
          return apply(ep, Family::plain, one(operands, count), {}, {}, {to, offset, key, type, op}, nullptr,
                       FI_INJECT | Endpoint::silent);
        },
    .readwrite =
        [](fid_ep* ep, const void* operands, Size count, void*, void* results, void*, fi_addr_t to,
           u64 offset, u64 key, fi_datatype type, fi_op op, void* context) {
          return apply(ep, Family::fetching, one(operands, count), {}, one(results, count),
                       {to, offset, key, type, op}, context);
        },
    .readwritev =
        [](fid_ep* ep, const fi_ioc* operands, void**, Size count, fi_ioc* results, void**, Size result_count,
           fi_addr_t to, u64 offset, u64 key, fi_datatype type, fi_op op, void* context) {
          return apply(ep, Family::fetching, Arrays(operands, count), {}, Arrays(results, result_count),
                       {to, offset, key, type, op}, context);
        },
    .readwritemsg =
        [](fid_ep* ep, const fi_msg_atomic* m, fi_ioc* results, void**, Size result_count, u64 flags) {
          return apply(ep, Family::fetching, *m, {}, Arrays(results, result_count), flags);
        },
    .compwrite =
        [](fid_ep* ep, const void* operands, Size count, void*, const void* comparands, void*, void* results,
           void*, fi_addr_t to, u64 offset, u64 key, fi_datatype type, fi_op op, void* context) {
          return apply(ep, Family::comparing, one(operands, count), one(comparands, count),
                       one(results, count), {to, offset, key, type, op}, context);
        },
    .compwritev =
        [](fid_ep* ep, const fi_ioc* operands, void**, Size count, const fi_ioc* comparands, void**,
           Size comparand_count, fi_ioc* results, void**, Size result_count, fi_addr_t to, u64 offset,
           u64 key, fi_datatype type, fi_op op, void* context) {
          return apply(ep, Family::comparing, Arrays(operands, count), Arrays(comparands, comparand_count),
                       Arrays(results, result_count), {to, offset, key, type, op}, context);
        },
    .compwritemsg =
        [](fid_ep* ep, const fi_msg_atomic* m, const fi_ioc* comparands, void**, Size comparand_count,
           fi_ioc* results, void**, Size result_count, u64 flags) {
          return apply(ep, Family::comparing, *m, Arrays(comparands, comparand_count),
                       Arrays(results, result_count), flags);
        },
    .writevalid = is_valid<Family::plain>,
    .readwritevalid = is_valid<Family::fetching>,
    .compwritevalid = is_valid<Family::comparing>};

}  // namespace weft::provider
