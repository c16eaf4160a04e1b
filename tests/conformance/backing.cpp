#include "tests/conformance/backing.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/fd.hpp"

namespace weft::test {

namespace fs = std::filesystem;

Backing::Files Backing::files_of(pid_t agent) {
  Files files;
  std::error_code closed;
  for (const fs::path& way : fs::directory_iterator("/proc/" + std::to_string(agent) + "/fd", closed)) {
    const std::string name = fs::read_symlink(way, closed);
    struct stat status {};
    if ((name.starts_with("/memfd:weft") || name.ends_with(".data")) && ::stat(way.c_str(), &status) == 0)
      files.emplace(status.st_ino, way);
  }
  return files;
}

Backing::Backing(pid_t agent, const Files& before, std::size_t size) {
  for (const auto& [inode, way] : files_of(agent)) {
    if (before.contains(inode)) continue;
    ::chmod(way.c_str(), S_IRUSR | S_IWUSR);
    const base::Fd file(::open(way.c_str(), O_RDWR | O_CLOEXEC));
    void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (start == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
    bytes_ = {static_cast<std::byte*>(start), size};
    return;
  }
  throw std::runtime_error("the agent has no new volume open");
}

Backing::~Backing() { ::munmap(bytes_.data(), bytes_.size()); }

}  // namespace weft::test
