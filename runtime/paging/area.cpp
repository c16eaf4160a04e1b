#include "runtime/paging/area.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/text.hpp"
#include "base/units.hpp"

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#endif

namespace weft::paging {
namespace {

// The program's writes are ordered before this by write protection, which the sanitizer cannot see.
void read_protected(std::byte* to, const void* from, std::size_t size) noexcept {
#ifdef __SANITIZE_THREAD__
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  std::memcpy(to, from, size);
  AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
#else
  std::memcpy(to, from, size);
#endif
}

}  // namespace

Area::Area(Terms terms)
    : terms_(std::move(terms)),
      size_bytes_(region().memory().bounds.size),
      pages_((size_bytes_ + page_bytes() - 1) / page_bytes()),
      states_(mapped::Mapping::anonymous(pages_)),
      nothing_(terms_.file ? -1 : ::memfd_create("weft-lost", MFD_CLOEXEC)) {
  if (!terms_.file && !nothing_) base::fail_system("make a memfd");
  for (Page page = 0; page < terms_.stored.size(); ++page) (*this)[page].stored = terms_.stored[page];
  faults().watch(terms_.start, pages_ * page_bytes());
  // After `mlockall`, a new mapping comes with its pages.
  drop(0, pages_);
}

void Area::read(Page first, std::span<std::byte> bytes) const noexcept {
  if (!terms_.file)
    return read_protected(bytes.data(), reinterpret_cast<const void*>(address_of(first)), bytes.size());
  [[maybe_unused]] const ssize_t size =
      ::pread(terms_.file.get(), bytes.data(), bytes.size(), static_cast<off_t>(first * page_bytes()));
}

void Area::drop(Page first, std::size_t count) const noexcept {
  const std::size_t size = count * page_bytes();
  void* const start = reinterpret_cast<void*>(address_of(first));
  if (terms_.file) {
    ::fallocate(terms_.file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                static_cast<off_t>(first * page_bytes()), static_cast<off_t>(size));
  } else if (::madvise(start, size, MADV_DONTNEED) != 0) {
    ::madvise(start, size, MADV_DONTNEED_LOCKED);
  }
}

void Area::lose(std::string_view why) noexcept {
  lost_ = true;
  const std::size_t size = pages_ * page_bytes();
  if (!std::exchange(faults().loss_told, true)) {
    const std::string pool = region().route().pool;
    const std::string line =
        fmt::format("weft: the far memory at {:#x} ({}{}{}) is lost: {}\n", terms_.start,
                    base::format_size(size_bytes_), pool.empty() ? "" : " in ", base::printable(pool), why);
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
  }
  // The kernel raises SIGBUS for a page beyond the end of its file, and fails a system call with EFAULT.
  if (terms_.file) {
    [[maybe_unused]] const int result = ::ftruncate(terms_.file.get(), 0);
  } else {
    ::syscall(SYS_mmap, terms_.start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, nothing_.get(),
              0);
  }
  faults().wake(terms_.start, size);
}

}  // namespace weft::paging
