#include "transports/mapped/store.hpp"

#include <fcntl.h>
#include <sys/file.h>

namespace weft::mapped {

OpenStore open_store(const base::PoolConfig& pool) {
  return pool.on_device() ? open_device(pool) : open_directory(pool);
}

int write_zeros(int fd, std::uint64_t offset, std::uint64_t size) noexcept {
  if (fallocate(fd, FALLOC_FL_ZERO_RANGE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                static_cast<off_t>(size)) == 0)
    return 0;
  // Some file systems lack that, and a device takes only its own blocks.
  static std::array<std::byte, std::size_t{1} << 20> zeros;
  for (std::uint64_t done = 0; done < size;) {
    const ssize_t count =
        pwrite(fd, zeros.data(), std::min(size - done, zeros.size()), static_cast<off_t>(offset + done));
    if (count <= 0) return count == 0 ? EIO : errno;
    done += count;
  }
  return 0;
}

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
