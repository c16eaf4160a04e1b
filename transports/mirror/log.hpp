// A frame in the making.
#pragma once

#include "transports/mirror/stream.hpp"
#include "transports/program/primary.hpp"

namespace weft::mirror {

class Log {
 public:
  bool empty() const noexcept { return entries_.empty(); }
  std::size_t size_bytes() const noexcept { return entries_.size(); }
  void clear() noexcept { entries_.clear(); }

  void put(std::uint64_t offset, program::Range bytes) { add(Entry::Kind::put, offset, bytes); }
  void persist(std::uint64_t offset, std::uint64_t size) {
    add(Entry::Kind::persist, offset, bytes_of(size));
  }
  void receipt(const program::wire::Once& once, program::Range answer) {
    add(Entry::Kind::receipt, 0, bytes_of(once), answer);
  }

  void write_to(Stream& stream, Mark mark) const {
    stream.write(bytes_of(Frame{mark, wire_version, static_cast<std::uint32_t>(entries_.size())}));
    stream.write(entries_);
  }

 private:
  void add(Entry::Kind kind, std::uint64_t offset, program::Range first, program::Range second = {}) {
    const Entry entry{kind, static_cast<std::uint32_t>(first.size() + second.size()), offset};
    for (const program::Range part : {bytes_of(entry), first, second})
      entries_.insert(entries_.end(), part.begin(), part.end());
  }

  std::vector<std::byte> entries_;
};

/// Gives out marks.
class Marker {
 public:
  static Mark mark_of(Clock::time_point time) noexcept {
    return static_cast<Mark>(std::chrono::nanoseconds(time.time_since_epoch()).count());
  }

  Mark next() noexcept { return last_ = std::max(last_ + 1, mark_of(Clock::now())); }

 private:
  Mark last_ = 0;
};

}  // namespace weft::mirror
