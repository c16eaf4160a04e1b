#include "transports/mapped/segment.hpp"

#include <fcntl.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <atomic>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/memory_source.hpp"
#include "base/topology.hpp"
#include "base/units.hpp"

namespace weft::mapped {
namespace {

using base::format_size;

constexpr unsigned memfd_2_mib_pages = MFD_HUGETLB | (21U << MAP_HUGE_SHIFT);

base::Fd make_memfd(unsigned flags) {
  return base::Fd(memfd_create("weft", MFD_CLOEXEC | MFD_ALLOW_SEALING | flags));
}

base::Fd make_file(const base::PoolConfig& pool) {
  base::Fd fd(open(pool.directory.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR));
  if (!fd) {
    const int number = errno;
    base::fail_system(fmt::format("make a file for pool {} in {}", pool.name, pool.directory), number);
  }
  return fd;
}

// Committing more than the host has wakes the out-of-memory killer instead of failing. So it is checked
// beforehand, counting what other threads are committing at the same moment.
class HostClaim {
 public:
  HostClaim(const base::PoolConfig& pool, std::uint64_t size_bytes) : size_bytes_(size_bytes) {
    const std::uint64_t available = base::available_memory_bytes();
    std::uint64_t others = in_progress;
    do {
      const std::uint64_t left = available - std::min(others, available);
      if (size_bytes > left) {
        base::fail(Errc::out_of_memory,
                   "pool {} cannot give {}: its host has only {} of memory available; free some, or make the "
                   "pool smaller",
                   pool.name, format_size(size_bytes), format_size(left));
      }
    } while (!in_progress.compare_exchange_weak(others, others + size_bytes));
  }
  HostClaim(const HostClaim&) = delete;
  HostClaim& operator=(const HostClaim&) = delete;
  ~HostClaim() { in_progress -= size_bytes_; }

 private:
  static inline std::atomic<std::uint64_t> in_progress = 0;

  std::uint64_t size_bytes_;
};

[[noreturn]] void fail_file_system(const base::PoolConfig& pool, std::uint64_t size_bytes) {
  struct statvfs system {};
  statvfs(pool.directory.c_str(), &system);
  base::fail(
      Errc::out_of_memory,
      "pool {} cannot give {}: the file system at {} has only {} free; enlarge it, or make the pool smaller",
      pool.name, format_size(size_bytes), pool.directory, format_size(system.f_bavail * system.f_frsize));
}

}  // namespace

Segment::Segment(const base::PoolConfig& pool, std::uint64_t size_bytes) {
  const std::uint64_t footprint = base::MemorySource::footprint(size_bytes);
  if (footprint > std::uint64_t{1} << 56) {
    base::fail(Errc::out_of_memory, "no address space holds {}", format_size(size_bytes));
  }
  const bool in_directory = !pool.directory.empty();
  const bool required = pool.huge_pages == base::HugePages::require;
  if (!pool.mappable && !in_directory && !required) {
    commit_private(pool, footprint);
    return;
  }
  if (in_directory) {
    fd_ = make_file(pool);
  } else if (required || (pool.huge_pages == base::HugePages::prefer && footprint >= huge_page_bytes)) {
    fd_ = make_memfd(memfd_2_mib_pages);
  }

  const bool on_hugetlb = hugetlb_page_bytes(fd_.get()) != 0;
  if (!on_hugetlb || !commit_hugetlb(pool, footprint)) {
    if (required || (in_directory && on_hugetlb)) {
      base::fail(
          Errc::out_of_memory,
          "pool {} cannot give {}: too few huge pages are free; raise vm.nr_hugepages, or make the pool "
          "smaller",
          pool.name, format_size(size_bytes));
    }
    if (!in_directory) fd_ = make_memfd(0);
    if (!fd_) base::fail_system("make a memfd");
    commit_ordinary(pool, footprint);
  }

  // A holder could otherwise shrink the file under the server, or reopen it for writing through /proc.
  if (!in_directory && (fcntl(fd_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
                        fchmod(fd_.get(), S_IRUSR) != 0)) {
    base::fail_system("seal a memfd");
  }
}

// Neighbours among these share one entry of the kernel's map, so neither that nor open files limit their
// number.
void Segment::commit_private(const base::PoolConfig& pool, std::uint64_t size_bytes) {
  const HostClaim claim(pool, size_bytes);
  mapping_ = Mapping::anonymous(size_bytes);
  if (pool.node) base::Topology::host().bind(mapping_.data(), size_bytes, *pool.node);
  page_bytes_ = static_cast<std::uint64_t>(getpagesize());
  if (const int number = mapping_.populate(0, size_bytes, true); number != 0)
    base::fail_system(fmt::format("commit {} for pool {}", format_size(size_bytes), pool.name), number);
}

void Segment::map(const base::PoolConfig& pool, std::uint64_t size_bytes) {
  if (ftruncate(fd_.get(), static_cast<off_t>(size_bytes)) != 0)
    base::fail_system("size the region's memory");
  mapping_ = Mapping::of_file(fd_.get(), true);
  if (pool.node) base::Topology::host().bind(mapping_.data(), size_bytes, *pool.node);
}

bool Segment::commit_hugetlb(const base::PoolConfig& pool, std::uint64_t size_bytes) {
  page_bytes_ = hugetlb_page_bytes(fd_.get());
  try {
    map(pool, base::round_up(size_bytes, page_bytes_));
  } catch (const Error& error) {
    if (error.code() == Errc::out_of_memory) return false;
    throw;
  }
  // Mapping reserved the pages, but on any node, and outside the control group's limit.
  if (mapping_.populate(0, mapping_.bytes().size(), true) == 0) return true;
  mapping_ = {};
  return false;
}

void Segment::commit_ordinary(const base::PoolConfig& pool, std::uint64_t size_bytes) {
  const HostClaim claim(pool, size_bytes);
  if (pool.node) base::Topology::host().check_room(*pool.node, size_bytes);
  map(pool, size_bytes);

  // Collapsing around one page writes each huge page once. Collapsing afterwards would copy them all.
  bool huge =
      pool.huge_pages != base::HugePages::never && pool.directory.empty() && size_bytes >= huge_page_bytes;
  for (std::uint64_t at = 0; huge && at < size_bytes; at += huge_page_bytes) {
    huge = mapping_.populate(at, 1, true) == 0;
  }
  huge = huge && mapping_.collapse();
  page_bytes_ = huge ? huge_page_bytes : static_cast<std::uint64_t>(getpagesize());
  if (huge) return;

  // In slices, because a signal undoes the whole of one call.
  constexpr std::uint64_t slice = std::uint64_t{16} << 20;
  for (std::uint64_t at = 0; at < size_bytes;) {
    const std::uint64_t length = std::min(slice, size_bytes - at);
    const int number = posix_fallocate(fd_.get(), static_cast<off_t>(at), static_cast<off_t>(length));
    if (number == EINTR) continue;
    if (number != 0) {
      mapping_ = {};
      fd_.reset();
      if (!pool.directory.empty() && (number == ENOSPC || number == EDQUOT))
        fail_file_system(pool, size_bytes);
      base::fail_system(fmt::format("commit {} for pool {}", format_size(size_bytes), pool.name),
                        number == ENOSPC ? ENOMEM : number);
    }
    at += length;
  }
  mapping_.populate(0, size_bytes, true);
}

base::Fd Segment::share(bool writable) const {
  base::Fd fd(writable ? fcntl(fd_.get(), F_DUPFD_CLOEXEC, 0)
                       : open(fmt::format("/proc/self/fd/{}", fd_.get()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) base::fail_system("open the region's memory for its holder");
  return fd;
}

}  // namespace weft::mapped
