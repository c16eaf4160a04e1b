// The path to memory that other hosts map too.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/route.hpp"

namespace weft::runtime {
namespace {

constexpr std::uint64_t page_bytes = 4096;

/// Both locks last as long as the mapping. They bind only this host, and only where its file system has
/// locks.
void claim(int fd, const weft_window& window, const std::string& name) {
  if (flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    base::fail(Errc::busy, "a pool or another program has {} to itself; stop that, or map other memory",
               name);
  struct flock rank {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(window.offset + window.rank),
    .l_len = 1
  };
  if (fcntl(fd, F_OFD_SETLK, &rank) != 0 && errno == EAGAIN)
    base::fail(Errc::busy, "rank {} of {} is in use on this host; take another", window.rank, name);
}

}  // namespace

Route open_window(const Runtime& runtime, const weft_window& window) {
  if (window.path == nullptr || *window.path == '\0')
    base::fail(Errc::invalid_argument, "the window has no path");
  if (window.rank >= WEFT_MAX_RANKS)
    base::fail(Errc::limit_exceeded, "a window's ranks are 0 to {}, not {}", WEFT_MAX_RANKS - 1, window.rank);
  if (window.offset % page_bytes != 0)
    base::fail(Errc::misaligned, "a window's offset is a multiple of {}, not {}", page_bytes, window.offset);

  const std::string name = base::printable(window.path);
  const base::Fd fd(open(window.path, O_RDWR | O_CLOEXEC));
  struct stat file {};
  if (!fd || fstat(fd.get(), &file) != 0) base::fail_system("open " + name);
  const bool is_device = S_ISCHR(file.st_mode);
  const std::uint64_t whole = is_device ? mapped::measure(fd.get(), name).size_bytes : file.st_size;
  const std::uint64_t rest = whole - std::min(whole, window.offset);
  const std::uint64_t size = window.size == 0 ? rest : window.size;
  if (size > rest || size <= WEFT_WINDOW_HEADER) {
    base::fail(Errc::out_of_range,
               "cannot map {} bytes at offset {} of {}, which has {}: a window lies within that, and is "
               "larger than {}",
               size, window.offset, name, whole, base::format_size(WEFT_WINDOW_HEADER));
  }
  claim(fd.get(), window, name);

  Route route;
  if (is_device) {
    route.pmem = std::make_unique<mapped::PmemMapping>(fd.get(), 0, whole, true);
  } else {
    route.mapping = mapped::Mapping::of_file(fd.get(), true);
  }
  const bool coherent = (window.flags & WEFT_NOT_COHERENT) == 0;
  route.window = std::make_unique<mapped::Window>(
      (is_device ? route.pmem->bytes() : route.mapping.bytes()).subspan(window.offset, size),
      mapped::Window::Options{window.rank, coherent, runtime.config().timeout});
  route.memory = route.window->memory();
  route.reason = fmt::format("a window on {} that other hosts map too, {} coherence", name,
                             coherent ? "with" : "without");
  return route;
}

}  // namespace weft::runtime
