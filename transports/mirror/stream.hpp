// What a primary and a follower say to each other, on a TCP connection that starts as a tether.
//
// The primary sends frames, each a Frame and entries, each of those an Entry and its bytes. The follower
// applies a frame when it has all of it, and answers with the last mark that it has applied, as 8 bytes.
#pragma once

#include <span>
#include <vector>

#include "base/fd.hpp"
#include "transports/clock.hpp"

namespace weft::mirror {

inline constexpr std::uint32_t wire_version = 1;
/// More than all the chains of a request can write.
inline constexpr std::size_t max_frame_bytes = std::size_t{32} << 20;

/// A follower that answers promises not to take its primary's place for this long.
inline constexpr std::chrono::milliseconds promise_time{250};

/// The primary's clock in nanoseconds when it made a frame, and never the same twice.
using Mark = std::uint64_t;

struct Frame {
  Mark mark;
  std::uint32_t version;
  std::uint32_t size_bytes;  ///< of its entries
};
static_assert(sizeof(Frame) == 16);

struct Entry {
  enum class Kind : std::uint32_t {
    put,
    persist,  ///< its bytes are the range's size
    receipt,  ///< its bytes are a wire::Once and the answer
  };

  Kind kind;
  std::uint32_t length;
  std::uint64_t offset;
};
static_assert(sizeof(Entry) == 16);

template <class T>
std::span<const std::byte> bytes_of(const T& value) noexcept {
  return std::as_bytes(std::span(&value, 1));
}

/// A non-blocking socket with a buffer each way.
class Stream {
 public:
  /// The epoll set reports `owner` whenever more has come, or more can go.
  Stream(base::Fd socket, int epoll, void* owner) noexcept;

  bool is_broken() const noexcept { return broken_; }

  void write(std::span<const std::byte> bytes) { out_.insert(out_.end(), bytes.begin(), bytes.end()); }
  void flush() noexcept;

  /// Reads once, with room for `wanted` unread bytes at least. False if nothing has come.
  bool receive(std::size_t wanted);
  std::span<const std::byte> unread() const noexcept { return std::span(in_).subspan(begin_, end_ - begin_); }
  void consume(std::size_t size) noexcept { begin_ += size; }

 private:
  base::Fd socket_;
  bool broken_ = false;
  std::vector<std::byte> out_;
  std::size_t sent_ = 0;
  std::vector<std::byte> in_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace weft::mirror
