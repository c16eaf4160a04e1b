// Private memory of this host, placed on its NUMA nodes.
//
// This folder also runs beneath `malloc`, in programs without the C++ library. So it throws nothing, takes no
// lock, keeps no descriptor, and allocates only through bookkeeping.hpp.
#pragma once

#include "allocator/host/nodes.hpp"
#include "allocator/host/plan.hpp"
#include "allocator/source.hpp"

namespace weft::allocator {

/// Trivially destructible, so that it can serve a process to its very end. No call changes `errno`.
class HostMemory final : public Source {
 public:
  constexpr HostMemory() noexcept = default;
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;

  /// Follows a text of base::plan_for from now on. An empty one, like none, leaves placement to the kernel.
  /// No other call may be running. Extents that are out may still be given back, unless a plan placed them.
  bool adopt(std::string_view plan, Failure& failure, const Nodes& nodes = Nodes::real()) noexcept;
  /// Frees the plan, once every extent is back.
  void forget() noexcept;
  /// False if there is no plan, or if the process may not call mbind and goes without.
  bool places() const noexcept { return plan_ != nullptr; }

  bool on_demand() const noexcept override { return true; }
  unsigned positions() const noexcept override;
  unsigned position() const noexcept override;
  Extent take(const Growth& growth, Failure& failure) noexcept override;
  void give(const Extent& extent) noexcept override;

 private:
  Extent take_in_order(std::span<const Share> order, const Growth& growth, Failure& failure) noexcept;
  Extent take_interleaved(std::span<Share> shares, const Growth& growth, Failure& failure) noexcept;
  std::uint64_t room_on(unsigned node) const noexcept;
  Extent held_on(unsigned node, Extent extent) noexcept;
  int place(const Extent& extent, unsigned node, std::span<const Share> order) const noexcept;
  bool tolerates(int error) const noexcept;

  Plan* plan_ = nullptr;
  const Nodes* nodes_ = nullptr;
};

}  // namespace weft::allocator
