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

}  // namespace

const Nodes& Nodes::real() noexcept { return real_nodes; }

NodeRoom Nodes::room(unsigned node) const noexcept { return base::room_on_node(node); }

int Nodes::bind(std::span<std::byte> range, int mode, const NodeSet& nodes) const noexcept {
  return base::bind_to_nodes(range, mode, nodes);
}

int Nodes::start_at(std::span<std::byte> range, unsigned node) const noexcept {
  const long result =
      ::syscall(sys_set_mempolicy_home_node, range.data(), range.size(), std::size_t{node}, 0UL);
  return result == 0 ? 0 : errno;
}

}  // namespace weft::allocator
