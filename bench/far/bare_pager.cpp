#include "bench/far/bare_pager.hpp"

#include <poll.h>
#include <sys/mman.h>

#include "base/error.hpp"
#include "base/userfault.hpp"

namespace weft::bench::far {

BarePager::BarePager(std::size_t size_bytes, std::span<const std::byte> batch, std::size_t cache_bytes)
    : mapping_(mapped::Mapping::anonymous(size_bytes)),
      batch_(batch),
      cache_bytes_(cache_bytes),
      faults_(base::open_userfault(false)) {
  uffdio_api api{.api = UFFD_API};
  uffdio_register range{.range = {reinterpret_cast<std::uintptr_t>(mapping_.data()), size_bytes},
                        .mode = UFFDIO_REGISTER_MODE_MISSING | UFFDIO_REGISTER_MODE_WP};
  if (ioctl(faults_.get(), UFFDIO_API, &api) != 0 || ioctl(faults_.get(), UFFDIO_REGISTER, &range) != 0)
    base::fail_system("register memory with userfaultfd");
  thread_.start("bare-pager", [this] { run(); });
}

void BarePager::drop_all() const noexcept { madvise(mapping_.data(), bytes().size(), MADV_DONTNEED); }

void BarePager::run() const noexcept {
  const auto start = reinterpret_cast<std::uintptr_t>(mapping_.data());
  std::array waits{pollfd{faults_.get(), POLLIN}, pollfd{thread_.bell().fd(), POLLIN}};
  for (uffd_msg message{}; !thread_.stopping();) {
    poll(waits.data(), waits.size(), -1);
    if (read(faults_.get(), &message, sizeof message) != sizeof message) continue;
    const std::size_t offset = (message.arg.pagefault.address - start) / batch_.size() * batch_.size();
    if (cache_bytes_ != 0)
      madvise(mapping_.data() + (offset + bytes().size() - cache_bytes_) % bytes().size(), batch_.size(),
              MADV_DONTNEED);
    uffdio_copy copy{start + offset, reinterpret_cast<std::uintptr_t>(batch_.data()), batch_.size(),
                     UFFDIO_COPY_MODE_WP};
    ioctl(faults_.get(), UFFDIO_COPY, &copy);
  }
}

}  // namespace weft::bench::far
