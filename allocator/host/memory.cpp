#include "allocator/host/memory.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <utility>

#include "allocator/bookkeeping.hpp"

namespace weft::allocator {
namespace {

class ErrnoKept {
 public:
  ErrnoKept() noexcept = default;
  ErrnoKept(const ErrnoKept&) = delete;
  ErrnoKept& operator=(const ErrnoKept&) = delete;
  ~ErrnoKept() { errno = before_; }

 private:
  int before_ = errno;
};

/// What `give` must undo. It is kept in the bits of Extent::lease.
struct Receipt {
  std::uint16_t held = 0;  ///< whether it counts as held on `node`
  std::uint16_t node = 0;
  std::uint32_t stripes = 0;
};

std::span<std::byte> bytes_of(const Extent& extent) noexcept { return {extent.data, extent.size_bytes}; }

NodeSet only(unsigned node) noexcept {
  NodeSet set;
  set.add(node);
  return set;
}

NodeSet all_of(std::span<const Share> shares) noexcept {
  NodeSet set;
  for (const Share& share : shares) set.add(share.index);
  return set;
}

/// The largest size for an extent that is at most `most_bytes`, unless more is needed.
std::size_t fitted(const Growth& growth, std::uint64_t most_bytes) noexcept {
  const std::uint64_t unit = most_bytes >= huge_page_bytes ? huge_page_bytes : 4096;
  if (most_bytes >= growth.wanted_bytes) return growth.wanted_bytes;
  return std::max<std::size_t>(most_bytes / unit * unit, growth.needed_bytes);
}

std::byte* map_aligned(std::size_t size_bytes) noexcept {
  const auto page = static_cast<std::size_t>(::getpagesize());
  const std::size_t slack = size_bytes >= huge_page_bytes ? huge_page_bytes - page : 0;
  if (size_bytes > PTRDIFF_MAX) return nullptr;
  const std::size_t kept = (size_bytes + page - 1) & -page;
  void* const mapped =
      ::mmap(nullptr, kept + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* const start = static_cast<std::byte*>(mapped);
  const std::size_t head = slack == 0 ? 0 : -reinterpret_cast<std::uintptr_t>(start) % huge_page_bytes;
  if (head != 0) ::munmap(start, head);
  if (head != slack) ::munmap(start + head + kept, slack - head);
  return start + head;
}

/// Up to `size_bytes`, and less if a limit of the process stands in the way.
Extent map(const Growth& growth, std::size_t size_bytes, Failure& failure) noexcept {
  for (;; size_bytes = fitted(growth, size_bytes / 2)) {
    if (std::byte* const data = map_aligned(size_bytes)) {
      if (growth.dense && size_bytes >= huge_page_bytes) ::madvise(data, size_bytes, MADV_HUGEPAGE);
      return {data, size_bytes};
    }
    if (size_bytes <= growth.needed_bytes) break;
  }
  failure.set(WEFT_ERROR_OUT_OF_MEMORY,
              "the kernel refuses to map %s more: the host lacks the memory, or the process has reached "
              "`ulimit -v`, `ulimit -d` or vm.max_map_count; free some, or raise the limit",
              SizeText(growth.needed_bytes).c_str());
  return {};
}

bool is_forbidden(int error) noexcept { return error == EPERM || error == ENOSYS; }

void refuse(int error, Failure& failure) noexcept {
  if (is_forbidden(error)) {
    failure.set(WEFT_ERROR_UNSUPPORTED,
                "memory cannot be put on a persistent node, because the process may not call mbind; a "
                "container needs CAP_SYS_NICE");
  } else if (error == ENOMEM) {
    failure.set(WEFT_ERROR_OUT_OF_MEMORY,
                "the process has too many mappings to place another; raise vm.max_map_count");
  } else {
    failure.set(
        WEFT_ERROR_NOT_FOUND,
        "the heap's NUMA nodes are offline or outside the process's cpuset; `weft explain` lists those "
        "that it may use");
  }
}

}  // namespace

bool HostMemory::adopt(std::string_view plan, Failure& failure, const Nodes& nodes) noexcept {
  const ErrnoKept errno_kept;
  Plan* parsed = nullptr;
  if (!plan.empty()) {
    parsed = Plan::parse(plan, failure);
    if (parsed == nullptr) return false;
    if (const int error = nodes.bind({}, MPOL_DEFAULT, {}); is_forbidden(error)) {
      const bool strict = parsed->strict;
      give_bookkeeping(std::exchange(parsed, nullptr));
      if (strict) {
        refuse(error, failure);
        return false;
      }
    }
  }
  forget();
  plan_ = parsed;
  nodes_ = &nodes;
  return true;
}

void HostMemory::forget() noexcept { give_bookkeeping(std::exchange(plan_, nullptr)); }

unsigned HostMemory::positions() const noexcept {
  return plan_ == nullptr ? 1 : static_cast<unsigned>(plan_->positions.size());
}

unsigned HostMemory::position() const noexcept {
  if (positions() == 1) return 0;
  const auto cpu = static_cast<std::size_t>(::sched_getcpu());
  return cpu < plan_->position_of_cpu.size() ? plan_->position_of_cpu[cpu] : 0;
}

Extent HostMemory::take(const Growth& growth, Failure& failure) noexcept {
  const ErrnoKept errno_kept;
  if (plan_ == nullptr) return map(growth, growth.wanted_bytes, failure);
  const std::span<Share> shares = plan_->positions[growth.position];
  return plan_->policy == Plan::Policy::interleave ? take_interleaved(shares, growth, failure)
                                                   : take_in_order(shares, growth, failure);
}

void HostMemory::give(const Extent& extent) noexcept {
  const ErrnoKept errno_kept;
  const auto receipt = std::bit_cast<Receipt>(extent.lease);
  if (receipt.held != 0) plan_->held_bytes[receipt.node] -= extent.size_bytes;
  if (receipt.stripes != 0) release_stripes(receipt.stripes);
  // At vm.max_map_count the kernel cannot cut a hole in a mapping, but it can still take the pages.
  if (::munmap(extent.data, extent.size_bytes) != 0) ::madvise(extent.data, extent.size_bytes, MADV_DONTNEED);
}

Extent HostMemory::take_in_order(std::span<const Share> order, const Growth& growth,
                                 Failure& failure) noexcept {
  std::uint64_t scattered_bytes = 0;
  int error = 0;
  for (const Share& share : order) {
    const std::uint64_t room = room_on(share.index);
    if (room < growth.needed_bytes) {
      scattered_bytes += room;
      continue;
    }
    const Extent extent = map(growth, fitted(growth, room), failure);
    if (extent.data == nullptr) return {};
    error = place(extent, share.index, order);
    if (tolerates(error)) return held_on(share.index, extent);
    give(extent);
  }

  // No one node will do. The kernel can spread the pages over several, though in its own order.
  const bool bound = plan_->policy == Plan::Policy::bind;
  if (bound && scattered_bytes < growth.needed_bytes) {
    if (error != 0) {
      refuse(error, failure);
    } else {
      failure.set(WEFT_ERROR_OUT_OF_MEMORY,
                  "cannot take %s more: the heap is bound to NUMA node %u%s, with room for %s; free some, or "
                  "let it spill with the policy `prefer`",
                  SizeText(growth.needed_bytes).c_str(), order[0].index,
                  order.size() > 1 ? " and others" : "", SizeText(scattered_bytes).c_str());
    }
    return {};
  }
  const Extent extent = map(growth, growth.needed_bytes, failure);
  if (extent.data == nullptr) return {};
  error =
      bound ? nodes_->bind(bytes_of(extent), MPOL_BIND, all_of(order)) : place(extent, order[0].index, order);
  if (!bound || tolerates(error)) return held_on(order[0].index, extent);
  give(extent);
  refuse(error, failure);
  return {};
}

Extent HostMemory::take_interleaved(std::span<Share> shares, const Growth& growth,
                                    Failure& failure) noexcept {
  Extent extent = map(growth, growth.wanted_bytes, failure);
  if (extent.data == nullptr) return {};
  // With equal weights the kernel does it, page by page. It is also what a stripe that fails falls back on.
  const int error = nodes_->bind(bytes_of(extent), MPOL_INTERLEAVE, all_of(shares));
  if (!tolerates(error)) {
    give(extent);
    refuse(error, failure);
    return {};
  }
  const auto differs = [&](const Share& share) { return share.weight != shares[0].weight; };
  if (error != 0 || std::none_of(shares.begin(), shares.end(), differs)) return extent;

  const Stripes stripes = claim_stripes(extent.size_bytes);
  for (std::span<std::byte> rest = bytes_of(extent); !rest.empty();) {
    const std::span<std::byte> stripe = rest.first(std::min(stripes.each_bytes, rest.size()));
    nodes_->bind(stripe, MPOL_PREFERRED, only(next_turn(shares, stripe.size()).index));
    rest = rest.subspan(stripe.size());
  }
  extent.lease = std::bit_cast<void*>(Receipt{.stripes = static_cast<std::uint32_t>(stripes.count)});
  return extent;
}

/// Pages that the heap holds and has not touched still look free. There are at least as many of those as it
/// holds beyond all the private memory on the node.
std::uint64_t HostMemory::room_on(unsigned node) const noexcept {
  const NodeRoom room = nodes_->room(node);
  const std::uint64_t held_bytes = plan_->held_bytes[node];
  const std::uint64_t untouched_bytes = held_bytes - std::min(held_bytes, room.anonymous_bytes);
  return room.available_bytes - std::min(room.available_bytes, untouched_bytes);
}

Extent HostMemory::held_on(unsigned node, Extent extent) noexcept {
  plan_->held_bytes[node] += extent.size_bytes;
  extent.lease = std::bit_cast<void*>(Receipt{.held = 1, .node = static_cast<std::uint16_t>(node)});
  return extent;
}

int HostMemory::place(const Extent& extent, unsigned node, std::span<const Share> order) const noexcept {
  const std::span<std::byte> range = bytes_of(extent);
  if (plan_->policy == Plan::Policy::prefer) return nodes_->bind(range, MPOL_PREFERRED, only(node));
  // This also learns whether the process may use the node.
  const int error = nodes_->bind(range, MPOL_BIND, only(node));
  if (error != 0 || order.size() == 1) return error;
  // Should the node fill up before the pages are touched, the others are better than the OOM killer.
  if (nodes_->bind(range, MPOL_BIND, all_of(order)) == 0 && nodes_->start_at(range, node) == 0) return 0;
  return nodes_->bind(range, MPOL_BIND, only(node));
}

bool HostMemory::tolerates(int error) const noexcept {
  return error == 0 || (is_forbidden(error) && !plan_->strict);
}

}  // namespace weft::allocator
