// Copies between two processes of one host, which the kernel makes if it allows them.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::courier {

/// The process at the other end of a Unix socket, if `word` can be read from it at `address`. Else 0.
pid_t readable_process(int socket, std::uint64_t address, std::uint64_t word) noexcept;

/// Each is false unless all of the bytes have moved.
bool read_from(pid_t process, std::uint64_t address, std::span<std::byte> bytes) noexcept;
bool write_to(pid_t process, std::uint64_t address, std::span<std::byte> bytes) noexcept;

/// Learns for each size whether such a copy or two through a ring are faster. That depends on the processor,
/// the kernel, the pages, and how soon the peer takes part.
class Referee {
 public:
  bool prefers_single_copy(std::uint64_t size_bytes) noexcept;
  void record(bool single_copy, std::uint64_t size_bytes, std::int64_t time_ns) noexcept;

 private:
  struct Score {
    unsigned transfers = 0;
    std::array<double, 2> ns_per_byte{};  ///< through the ring, and by a single copy
  };

  std::array<Score, 65> scores_{};  // by the bits in the size
};

}  // namespace weft::courier
