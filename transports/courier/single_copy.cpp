#include "transports/courier/single_copy.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <bit>

namespace weft::courier {
namespace {

constexpr unsigned opening_trials = 6;
constexpr unsigned retrial_period = 64;

// One call moves at most 2 GiB.
bool move(decltype(&process_vm_readv) call, pid_t process, std::uint64_t address,
          std::span<std::byte> bytes) noexcept {
  while (!bytes.empty()) {
    const iovec here{bytes.data(), bytes.size()};
    const iovec there{reinterpret_cast<void*>(address), bytes.size()};
    const ssize_t moved = call(process, &here, 1, &there, 1, 0);
    if (moved <= 0) return false;
    bytes = bytes.subspan(moved);
    address += moved;
  }
  return true;
}

}  // namespace

pid_t readable_process(int socket, std::uint64_t address, std::uint64_t word) noexcept {
  ucred peer{};
  socklen_t size = sizeof peer;
  std::uint64_t seen = ~word;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid > 0)
    read_from(peer.pid, address, std::as_writable_bytes(std::span(&seen, 1)));
  return seen == word ? peer.pid : 0;
}

bool read_from(pid_t process, std::uint64_t address, std::span<std::byte> bytes) noexcept {
  return move(process_vm_readv, process, address, bytes);
}

bool write_to(pid_t process, std::uint64_t address, std::span<std::byte> bytes) noexcept {
  return move(process_vm_writev, process, address, bytes);
}

bool Referee::prefers_single_copy(std::uint64_t size_bytes) noexcept {
  Score& score = scores_[std::bit_width(size_bytes)];
  const unsigned turn = score.transfers++;
  if (turn < opening_trials) return turn % 2 == 0;
  return (score.ns_per_byte[1] <= score.ns_per_byte[0]) != (turn % retrial_period == 0);
}

// A transfer is often slow for reasons that are not its way's, and never fast for any. So good news counts at
// once, and bad news little.
void Referee::record(bool single_copy, std::uint64_t size_bytes, std::int64_t time_ns) noexcept {
  double& estimate = scores_[std::bit_width(size_bytes)].ns_per_byte[single_copy ? 1 : 0];
  const double seen = static_cast<double>(time_ns) / static_cast<double>(size_bytes);
  estimate =
      estimate == 0 || seen < estimate ? seen : estimate + (std::min(seen, 2 * estimate) - estimate) / 8;
}

}  // namespace weft::courier
