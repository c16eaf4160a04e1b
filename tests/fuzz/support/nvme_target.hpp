// The embedded NVMe/TCP target's connections, served in the caller's thread.
#pragma once

#include <array>

#include "transports/nvme/target/connection.hpp"

namespace weft::fuzz {

class NvmeTarget {
 public:
  static constexpr std::size_t connections = 3;
  static constexpr std::size_t volume_bytes = std::size_t{64} << 10;

  /// Each has a volume of its own, and `locked` asks for a key.
  enum Subsystem { writable, read_only, on_disk, locked, subsystem_count };
  static base::Namespace names_of(Subsystem subsystem);

  NvmeTarget();
  NvmeTarget(const NvmeTarget&) = delete;
  NvmeTarget& operator=(const NvmeTarget&) = delete;
  /// Requires that nothing has changed which no host may change.
  ~NvmeTarget();

  /// What the target answers to these bytes.
  std::string exchange(std::size_t connection, std::string_view bytes);
  bool has_closed_any() const noexcept { return closed_any_; }
  /// Whether a connection may do I/O on the subsystem that asks for a key.
  bool has_unlocked() const noexcept;

 private:
  struct End {
    base::Fd host;
    std::unique_ptr<nvme::target::Connection> target;
  };

  nvme::target::Directory directory_;
  std::array<End, connections> ends_;
  bool closed_any_ = false;
};

}  // namespace weft::fuzz
