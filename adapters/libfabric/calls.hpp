// libfabric's tables of calls on an endpoint, and what they share.
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <weft/fi_ext.h>

#include "transports/courier/buffer.hpp"

namespace weft::provider {

extern fi_ops_msg message_calls;
extern fi_ops_tagged tagged_calls;
extern fi_ops_rma memory_calls;
extern fi_ops_atomic atomic_calls;
extern fi_ops_collective collective_calls;
extern fi_weft_ops extension_calls;

int query_atomic(fid_domain* domain, fi_datatype datatype, fi_op op, fi_atomic_attr* attributes,
                 std::uint64_t flags) noexcept;
int query_collective(fid_domain* domain, fi_collective_op kind, fi_collective_attr* attributes,
                     std::uint64_t flags) noexcept;
int join(fid_ep* endpoint, const void* address, std::uint64_t flags, fid_mc** group, void* context) noexcept;

/// Adds what `vector_of` makes of each item. False if there are too many, or if their size overflows.
template <class Item, class Convert>
bool gather(courier::Buffer& buffer, const Item* items, std::size_t count, Convert vector_of) noexcept {
  if (count > courier::Buffer::max_vectors) return false;
  for (std::size_t i = 0; i < count; ++i) {
    if (!buffer.add(vector_of(items[i]))) return false;
  }
  return true;
}

inline bool gather(courier::Buffer& buffer, const iovec* items, std::size_t count) noexcept {
  return gather(buffer, items, count, [](const iovec& item) {
    return courier::Vector{static_cast<std::byte*>(item.iov_base), item.iov_len, 0, 1};
  });
}

}  // namespace weft::provider
