#include "base/migration.hpp"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/topology.hpp"
#include "base/units.hpp"

namespace weft::base {
namespace {

using Pages = std::vector<std::uintptr_t>;

std::uintptr_t page_bytes() noexcept { return static_cast<std::uintptr_t>(::getpagesize()); }

void check_mapped(const void* address, std::size_t size_bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(address);
  const std::uintptr_t start = first & -page_bytes();
  // MS_ASYNC does nothing but look for holes. It is called raw, since sanitizers would check the bytes.
  if (first > UINTPTR_MAX - page_bytes() || size_bytes > UINTPTR_MAX - page_bytes() - first ||
      ::syscall(SYS_msync, start, first + size_bytes - start, MS_ASYNC) != 0) {
    fail(Errc::invalid_argument, "the range of {} at {} is not all mapped; pass memory of this process",
         format_size(size_bytes), address);
  }
}

/// Each page's node, or a negative errno. Empty if the call is forbidden on a host where it does not matter.
std::vector<int> nodes_holding(const Pages& pages) {
  std::vector<int> nodes(pages.size());
  if (::syscall(SYS_move_pages, 0, pages.size(), pages.data(), nullptr, nodes.data(), 0) == 0) return nodes;
  const int number = errno;
  if (number != EPERM && number != ENOSYS) fail_system("ask where pages are", number);
  if (Topology::host().node_count() == 1) return {};
  fail(Errc::unsupported, "cannot locate or move pages: move_pages: {}; let the container make that call",
       system_reason(number));
}

/// Moves pages a batch at a time, and keeps count of those that stay.
class Mover {
 public:
  explicit Mover(std::span<const unsigned> nodes) : nodes_(nodes) {}

  void move(Pages pages) {
    // A page may be locked for the moment, so it is worth a few tries.
    int tries = 3;
    int cause = ENOMEM;
    // Only a fresh look tells what has moved: the kernel calls the rest of a huge page busy while it moves
    // the whole, and stops reporting at the first page that fails.
    for (keep_strays(pages); !pages.empty() && tries > 0 && open_ < nodes_.size(); keep_strays(pages)) {
      cause = push(pages, nodes_[open_]);
      if (cause == ENOMEM) {
        ++open_;
      } else {
        --tries;
      }
    }
    if (!pages.empty() && stuck_bytes_ == 0) cause_ = cause;
    stuck_bytes_ += pages.size() * page_bytes();
  }

  void finish() const {
    if (stuck_bytes_ == 0) return;
    const std::string what =
        fmt::format("cannot move {} of the range to NUMA node {}", format_size(stuck_bytes_),
                    nodes_[std::min(open_, nodes_.size() - 1)]);
    switch (cause_) {
      case ENOMEM: fail(Errc::out_of_memory, "{}: the node is full; free some of it, or move less", what);
      case EACCES:
        fail(Errc::unsupported,
             "{}: the pages are also mapped elsewhere, as by a memory server or a forked child; allocate on "
             "that node and copy",
             what);
      case EBUSY:
        fail(Errc::busy, "{}: the pages are pinned, as for RDMA or I/O; unpin them, and try again", what);
      default: fail(Errc::system, "{}: {}", what, system_reason(cause_));
    }
  }

 private:
  void keep_strays(Pages& pages) const {
    const std::vector<int> holders = nodes_holding(pages);
    std::size_t kept = 0;
    for (std::size_t i = 0; i < holders.size(); ++i) {
      if (holders[i] >= 0 && std::count(nodes_.begin(), nodes_.end(), static_cast<unsigned>(holders[i])) == 0)
        pages[kept++] = pages[i];
    }
    pages.resize(kept);
  }

  /// The errno that best explains any page that stays.
  static int push(const Pages& pages, unsigned node) {
    const std::vector<int> targets(pages.size(), static_cast<int>(node));
    std::vector<int> results(pages.size());
    if (::syscall(SYS_move_pages, 0, pages.size(), pages.data(), targets.data(), results.data(),
                  MPOL_MF_MOVE) < 0) {
      if (errno == ENOMEM) return ENOMEM;
      if (errno == EACCES || errno == ENODEV) {
        fail(Errc::not_found, "NUMA node {} has gone offline or left the process's cpuset; choose another",
             node);
      }
      fail_system("move pages");
    }
    for (const int cause : {ENOMEM, EACCES, EIO, EINVAL}) {
      if (std::count(results.begin(), results.end(), -cause) != 0) return cause;
    }
    return EBUSY;
  }

  std::span<const unsigned> nodes_;
  std::size_t open_ = 0;  ///< the nodes before this one are full
  std::uint64_t stuck_bytes_ = 0;
  int cause_ = 0;
};

}  // namespace

unsigned node_at(const void* address) {
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(address) & -page_bytes();
  const std::vector<int> nodes = nodes_holding({page});
  if (!nodes.empty() && nodes[0] >= 0) return static_cast<unsigned>(nodes[0]);
  check_mapped(address, 1);
  unsigned char resident = 0;
  if (nodes.empty() && ::mincore(reinterpret_cast<void*>(page), 1, &resident) == 0 && (resident & 1) != 0)
    return Topology::host().here().nodes.front().index;
  fail(Errc::not_found, "the page at {} is on no node: it has never been written, or is swapped out",
       address);
}

void move_to_nodes(const void* address, std::size_t size_bytes, std::span<const unsigned> nodes) {
  if (size_bytes == 0) return;
  check_mapped(address, size_bytes);
  constexpr std::size_t batch = 4096;
  const auto first = reinterpret_cast<std::uintptr_t>(address);
  Mover mover(nodes);
  Pages pages;
  for (std::uintptr_t page = first & -page_bytes(); page < first + size_bytes; page += page_bytes()) {
    pages.push_back(page);
    if (pages.size() == batch) mover.move(std::exchange(pages, {}));
  }
  mover.move(std::move(pages));
  mover.finish();
}

}  // namespace weft::base
