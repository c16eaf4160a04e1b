#include "transports/mapped/mapping.hpp"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::mapped {
namespace {

// Linux has it since 6.1, but glibc names it only from 2.37.
constexpr int madv_collapse = 25;

std::byte* map(void* at, std::size_t size_bytes, int protection, int flags, int fd) {
  void* const address = mmap(at, size_bytes, protection, flags, fd, 0);
  if (address == MAP_FAILED) {
    const int number = errno;
    base::fail_system(fmt::format("map {}", base::format_size(size_bytes)), number);
  }
  return static_cast<std::byte*>(address);
}

}  // namespace

std::size_t hugetlb_page_bytes(int fd) noexcept {
  struct statfs system {};
  const bool huge = fstatfs(fd, &system) == 0 && static_cast<std::uint32_t>(system.f_type) == HUGETLBFS_MAGIC;
  return huge ? static_cast<std::size_t>(system.f_bsize) : 0;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

Mapping Mapping::anonymous(std::size_t size_bytes) {
  return Mapping(
      {map(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1), size_bytes});
}

Mapping Mapping::reserved(std::size_t size_bytes) {
  void* const data = mmap(nullptr, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) base::fail_system("reserve addresses");
  return Mapping({static_cast<std::byte*>(data), size_bytes});
}

Mapping Mapping::of_file(int fd, bool writable) {
  struct stat file {};
  if (fstat(fd, &file) != 0) base::fail_system("measure the region's memory");
  const auto size = static_cast<std::size_t>(file.st_size);
  const int protection = writable ? PROT_READ | PROT_WRITE : PROT_READ;
  if (size < huge_page_bytes || hugetlb_page_bytes(fd) != 0) {
    return Mapping({map(nullptr, size, protection, MAP_SHARED, fd), size});
  }

  // Reserves a huge page too much, and trims both ends.
  const std::size_t kept = base::round_up(size, static_cast<std::size_t>(getpagesize()));
  std::byte* const reserved =
      map(nullptr, kept + huge_page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(reserved) % huge_page_bytes;
  if (head != 0) munmap(reserved, head);
  munmap(reserved + head + kept, huge_page_bytes - head);
  Mapping mapping({reserved + head, size});
  map(mapping.data(), size, protection, MAP_SHARED | MAP_FIXED, fd);
  return mapping;
}

Mapping Mapping::of_segment(int fd, bool writable, std::uint64_t& page_bytes) {
  Mapping mapping = of_file(fd, writable);
  if (page_bytes == huge_page_bytes && hugetlb_page_bytes(fd) == 0 && !mapping.collapse()) {
    page_bytes = static_cast<std::uint64_t>(getpagesize());
  }
  // The pages exist, so a failure here costs only minor faults later. Reading maps many at a time.
  mapping.populate(0, mapping.bytes_.size(), false);
  return mapping;
}

bool Mapping::collapse() const noexcept {
  if (bytes_.size() % huge_page_bytes != 0) return false;
  // EAGAIN means that a page was locked for the moment. What is already huge stays so.
  for (int attempt = 0; attempt < 4; ++attempt) {
    if (madvise(data(), bytes_.size(), madv_collapse) == 0) return true;
    if (errno != EAGAIN) break;
  }
  return false;
}

int Mapping::populate(std::size_t offset, std::size_t size_bytes, bool write) const noexcept {
  while (madvise(data() + offset, size_bytes, write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) != 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

}  // namespace weft::mapped
