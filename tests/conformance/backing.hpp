// The file behind a volume, which shows its bytes without going through NVMe.
#pragma once

#include <sys/types.h>

#include <map>
#include <span>
#include <string>

namespace weft::test {

class Backing {
 public:
  /// A way to each, by its inode.
  using Files = std::map<ino_t, std::string>;
  static Files files_of(pid_t agent);

  /// Maps the one that the agent has opened since `before`.
  Backing(pid_t agent, const Files& before, std::size_t size);
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  ~Backing();

  std::span<std::byte> bytes() const noexcept { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace weft::test
