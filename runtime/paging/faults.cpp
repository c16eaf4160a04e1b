#include "runtime/paging/faults.hpp"

#include <array>

#include "base/error.hpp"
#include "base/userfault.hpp"

namespace weft::paging {

Faults::Faults(base::Fd fd, bool of_files) : fd_(std::move(fd)) {
  uffdio_api api{.api = UFFD_API, .features = UFFD_FEATURE_PAGEFAULT_FLAG_WP};
  if (of_files) api.features |= UFFD_FEATURE_MISSING_SHMEM | UFFD_FEATURE_WP_HUGETLBFS_SHMEM;
  if (::ioctl(fd_.get(), UFFDIO_API, &api) != 0)
    base::fail(Errc::unsupported,
               "this kernel's userfaultfd cannot write-protect pages; use Linux 5.19 or later");
}

void Faults::watch(std::uintptr_t address, std::size_t size) const {
  uffdio_register range{.range = {address, size},
                        .mode = UFFDIO_REGISTER_MODE_MISSING | UFFDIO_REGISTER_MODE_WP};
  if (::ioctl(fd(), UFFDIO_REGISTER, &range) != 0) base::fail_system("register memory with userfaultfd");
}

std::size_t Faults::take(std::span<Fault, most_at_once> faults) const noexcept {
  std::array<uffd_msg, most_at_once> messages;
  const ssize_t size = ::read(fd(), messages.data(), sizeof messages);
  const std::size_t count = size > 0 ? static_cast<std::size_t>(size) / sizeof(uffd_msg) : 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto& fault = messages[i].arg.pagefault;
    faults[i] = {fault.address, (fault.flags & UFFD_PAGEFAULT_FLAG_WRITE) != 0,
                 (fault.flags & UFFD_PAGEFAULT_FLAG_WP) != 0};
  }
  return count;
}

bool Faults::fill(std::uintptr_t address, std::span<const std::byte> bytes, bool protect) const noexcept {
  // A program's `mprotect` splits the mapping, and one call cannot cross the seam.
  for (std::size_t done = 0, most = bytes.size(); done < bytes.size();) {
    uffdio_copy copy{.dst = address + done,
                     .src = reinterpret_cast<std::uintptr_t>(bytes.data() + done),
                     .len = std::min(most, bytes.size() - done),
                     .mode = protect ? UFFDIO_COPY_MODE_WP : 0};
    if (::ioctl(fd(), UFFDIO_COPY, &copy) == 0 || copy.copy > 0) {
      done += static_cast<std::size_t>(copy.copy);
    } else if (errno == ESRCH) {
      break;
    } else if (errno == ENOENT && copy.len > page_bytes()) {
      most = page_bytes();
    } else if (errno == ENOENT || errno == EEXIST) {
      wake(address + done, page_bytes());
      done += page_bytes();
    } else if (errno != EAGAIN) {
      return false;
    }
  }
  return true;
}

void Faults::protect(std::uintptr_t address, std::size_t size, bool on) const noexcept {
  uffdio_writeprotect change{.range = {address, size}, .mode = on ? UFFDIO_WRITEPROTECT_MODE_WP : 0};
  if (::ioctl(fd(), UFFDIO_WRITEPROTECT, &change) == 0 || errno != ENOENT || size == page_bytes()) return;
  for (std::size_t done = 0; done < size; done += page_bytes()) protect(address + done, page_bytes(), on);
}

void Faults::wake(std::uintptr_t address, std::size_t size) const noexcept {
  uffdio_range range{address, size};
  ::ioctl(fd(), UFFDIO_WAKE, &range);
}

// The range is never one that it watches, so the call changes nothing.
bool Faults::is_orphaned() const noexcept {
  uffdio_writeprotect probe{.range = {std::uintptr_t{1} << 16, page_bytes()}};
  return ::ioctl(fd(), UFFDIO_WRITEPROTECT, &probe) != 0 && errno == ESRCH;
}

}  // namespace weft::paging
