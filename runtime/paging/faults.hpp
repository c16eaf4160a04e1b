// One process's userfaultfd. That may be another process than this.
#pragma once

#include <cstdint>
#include <span>

#include "base/fd.hpp"

namespace weft::paging {

struct Fault {
  std::uintptr_t address;
  bool write;
  bool present;  ///< the page was there, and write-protected
};

/// Its ranges are whole pages. It passes over those that the process has unmapped, and a process that has
/// ended.
class Faults {
 public:
  static constexpr std::size_t most_at_once = 16;

  /// Takes a new descriptor. Its ranges will be private memory, or else memfds. Throws weft::Error.
  Faults(base::Fd fd, bool of_files);

  int fd() const noexcept { return fd_.get(); }
  /// Throws weft::Error.
  void watch(std::uintptr_t address, std::size_t size) const;

  std::size_t take(std::span<Fault, most_at_once> faults) const noexcept;

  /// Both wake whoever waits for the range, unless it stays protected. The first is false if memory has run
  /// out.
  [[nodiscard]] bool fill(std::uintptr_t address, std::span<const std::byte> bytes,
                          bool protect) const noexcept;
  void protect(std::uintptr_t address, std::size_t size, bool on) const noexcept;
  void wake(std::uintptr_t address, std::size_t size) const noexcept;

  /// Whether its process has ended, or has become another program.
  bool is_orphaned() const noexcept;

  bool loss_told = false;  ///< a process gets one line, however many of its ranges are lost

 private:
  base::Fd fd_;
};

inline std::size_t page_bytes() noexcept {
  static const auto bytes = static_cast<std::size_t>(::getpagesize());
  return bytes;
}

}  // namespace weft::paging
