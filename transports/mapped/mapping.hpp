// The owner of a range of address space.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace weft::mapped {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// What makes one throws weft::Error.
class Mapping {
 public:
  Mapping() noexcept = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  /// Private zeroed pages that cost nothing until they are touched.
  static Mapping anonymous(std::size_t size_bytes);
  /// Addresses that cannot be touched yet, and that count against no limit of memory.
  static Mapping reserved(std::size_t size_bytes);

  /// The whole file, shared, and aligned so that huge pages can back it. Touches nothing.
  static Mapping of_file(int fd, bool writable);

  /// Maps a segment that another process made, with every page table entry in place so that no access
  /// faults later. `page_bytes` is what the maker got, and becomes what this mapping got.
  static Mapping of_segment(int fd, bool writable, std::uint64_t& page_bytes);

  std::byte* data() const noexcept { return bytes_.data(); }
  std::span<std::byte> bytes() const noexcept { return bytes_; }

  /// Asks for transparent huge pages now, whatever the host's policy for shared memory is. Each huge
  /// page's range must have a page in it. False unless all of the mapping got them.
  bool collapse() const noexcept;

  /// Faults in a range. Returns 0 or an errno, where touching it would have raised SIGBUS.
  int populate(std::size_t offset, std::size_t size_bytes, bool write) const noexcept;

 private:
  explicit Mapping(std::span<std::byte> bytes) noexcept : bytes_(bytes) {}

  std::span<std::byte> bytes_;
};

/// The page size of the hugetlbfs that a file is on, or 0 if it is on none.
std::size_t hugetlb_page_bytes(int fd) noexcept;

}  // namespace weft::mapped
