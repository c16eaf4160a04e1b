// A line of small numbers, each of which stands in it at most once.
#pragma once

#include <array>
#include <cstdint>

namespace weft::nvme {

/// First in, first out, for the ids of one queue's commands.
class Ring {
 public:
  bool empty() const noexcept { return first_ == end_; }
  std::uint8_t front() const noexcept { return ids_[first_]; }
  void pop() noexcept { ++first_; }
  void push(std::size_t id) noexcept { ids_[end_++] = static_cast<std::uint8_t>(id); }

 private:
  std::uint8_t first_ = 0;
  std::uint8_t end_ = 0;
  std::array<std::uint8_t, 256> ids_{};
};

}  // namespace weft::nvme
