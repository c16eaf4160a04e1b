#include "allocator/host/nodes.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace weft::allocator {
namespace {

// The same on every architecture that weft runs on. Older headers lack it.
constexpr long sys_set_mempolicy_home_node = 450;

class RealNodes final : public Nodes {};
constinit const RealNodes real_nodes;

int errno_of(long result) noexcept { return result == 0 ? 0 : errno; }

}  // namespace

const Nodes& Nodes::real() noexcept { return real_nodes; }

NodeRoom Nodes::room(unsigned node) const noexcept { return base::room_on_node(node); }

int Nodes::bind(std::span<std::byte> range, int mode, const NodeSet& nodes) const noexcept {
  // The kernel reads one bit fewer than it is told to.
  return errno_of(
      ::syscall(SYS_mbind, range.data(), range.size(), long{mode}, nodes.words(), max_nodes + 1UL, 0UL));
}

int Nodes::start_at(std::span<std::byte> range, unsigned node) const noexcept {
  return errno_of(::syscall(sys_set_mempolicy_home_node, range.data(), range.size(), std::size_t{node}, 0UL));
}

}  // namespace weft::allocator
