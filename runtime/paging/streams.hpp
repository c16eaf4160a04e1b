// Finds the faults that follow each other at an even stride, among others that do not.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::paging {

struct Stream {
  const void* area = nullptr;
  std::int64_t stride = 0;  ///< in pages, and negative for one that runs down
  std::int64_t last = 0;    ///< page that has faulted
  std::int64_t next = 0;    ///< page that has not been dealt with; its user moves this on
  std::size_t window = 0;   ///< how many strides that should be ahead
  std::uint64_t used = 0;

  std::size_t lead() const noexcept { return static_cast<std::size_t>((next - last) / stride); }
};

class Streams {
 public:
  explicit Streams(std::size_t max_window) noexcept : max_window_(max_window) {}

  /// The stream that the fault goes on with, or is the third of. Null if there is none.
  Stream* follow(const void* area, std::int64_t page) noexcept;
  void forget(const void* area) noexcept;

 private:
  struct Stray {
    const void* area = nullptr;
    std::int64_t page = 0;
  };

  std::int64_t stride_to(const void* area, std::int64_t page) const noexcept;

  const std::size_t max_window_;
  std::array<Stream, 8> streams_{};
  std::array<Stray, 12> strays_{};  // the last faults that were of no stream
  std::uint64_t clock_ = 0;
  std::size_t next_stray_ = 0;
};

}  // namespace weft::paging
