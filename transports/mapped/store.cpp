#include "transports/mapped/store.hpp"

#include <fcntl.h>
#include <sys/file.h>

namespace weft::mapped {

base::Fd reopen(int fd, bool writable) {
  base::Fd copy(
      open(fmt::format("/proc/self/fd/{}", fd).c_str(), (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC));
  if (!copy) base::fail_system("open the region's memory for its holder");
  return copy;
}

void lock_store(int fd, const std::string& path) {
  if (flock(fd, LOCK_EX | LOCK_NB) == 0) return;
  if (errno != EWOULDBLOCK) base::fail_system("lock " + path);
  base::fail(Errc::busy, "another pool or program is using {}; stop it, or give this pool a place of its own",
             path);
}

}  // namespace weft::mapped
