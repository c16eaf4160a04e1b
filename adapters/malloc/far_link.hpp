// What lets the broker of `weft run --far` serve this process's faults.
#pragma once

#include <sys/types.h>

#include "adapters/malloc/broker_line.hpp"

namespace weft::adapter {

/// It keeps two descriptors, with high numbers. Without the userfaultfd, the broker's death would turn every
/// page that is not resident into zeros. The other has the kernel kill the process then, which would
/// otherwise hang.
///
/// The heap makes one call at a time. Each gives null, or the reason why it has failed.
class FarLink {
 public:
  /// Has the broker serve the lease, whose file has just been mapped.
  const char* serve(const BrokerLine& line, std::uint64_t lease, std::byte* data,
                    std::size_t size_bytes) noexcept;
  /// In a forked child.
  void forget() noexcept;

 private:
  /// The program may have closed it, and given its number to another file.
  struct Kept {
    int fd = -1;
    ino_t inode = 0;

    void keep(const base::Fd& original) noexcept;
    void close() noexcept;
  };

  const char* join(const BrokerLine& line) noexcept;
  const char* refusal(const BrokerLine::Answer& answer) noexcept;

  bool joined_ = false;
  Kept faults_;
  Kept lifeline_;
  decltype(allocator::run::Reply::sentence) reason_{};
};

}  // namespace weft::adapter
