// Programs as they cross a fabric. A request is a Header and `count` records, each a Record and what its
// kind adds. Its one reply is the same Header and an Answer for each record, with what its kind adds.
// Nothing is padded. A request for a region with a Primary is for that region alone, and a reply with no
// answer at all then says that its server has lost the region, and cannot tell what was applied.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

namespace weft::program::wire {

static_assert(std::endian::native == std::endian::little, "the wire is little-endian, and nothing swaps");

inline constexpr std::uint16_t version = 1;

/// The most that a request or a reply holds: what libfabric's RxM sends without a rendezvous, in which a
/// stalled client could hold on to one of the server's buffers.
inline constexpr std::size_t frame_bytes = 16384;

/// The requests that one session may have unanswered.
inline constexpr std::size_t window = 16;

struct Header {
  std::uint16_t version;
  std::uint16_t count;
  std::uint32_t slot;     ///< the client's own
  std::uint64_t session;  ///< random, so that it also proves who sends
};
static_assert(sizeof(Header) == 16);

enum class Kind : std::uint8_t {
  contiguous,  ///< a put adds `length` bytes, last of all; a get's answer does, if it succeeds
  strided,     ///< likewise, after a Strided and its dimensions
  pieces,      ///< likewise, after a 16-bit count and the pieces
  atomic,      ///< adds an Atomic; its answer adds the previous value as 8 bytes, if it succeeds
  chain,       ///< adds a Chain, its steps, its values, and the first `length` bytes of its image
  message,     ///< adds `length` bytes
  persist,     ///< adds the range's size as 8 bytes
};

struct Record {
  enum Flag : std::uint8_t {
    write = 1,
    once = 2,  ///< of an atomic, a chain or a whole put; a Once comes before what its kind adds
  };

  Kind kind;
  std::uint8_t flags;
  std::uint16_t length;
  std::uint32_t region;  ///< the handle under which the client attached it
  std::uint64_t offset;
};
static_assert(sizeof(Record) == 16);

/// Tells a repeated record from a new one. A queue has one operation in each slot at a time.
struct Once {
  std::uint64_t queue;  ///< random
  std::uint64_t serial;
  std::uint32_t slot;
  std::uint32_t round;  ///< of a chain that takes several requests

  friend bool operator==(const Once&, const Once&) = default;
};
static_assert(sizeof(Once) == 24);

struct Strided {
  std::uint64_t block;
  std::uint64_t position;  ///< of the record's first byte in the layout
  std::uint64_t dimensions;
};
static_assert(sizeof(Strided) == 24);

struct Atomic {
  std::uint64_t operand;
  std::uint64_t expected;
  std::uint32_t op;
  std::uint32_t type;
};
static_assert(sizeof(Atomic) == 24);

struct Chain {
  std::uint16_t steps;
  std::uint16_t values;
  std::uint16_t next;  ///< the step to start at
  std::uint16_t back_begin;
  std::uint16_t image_size;
};
static_assert(sizeof(Chain) == 10);

/// A chain that ran adds a bit for each get that was done, its values, and its image from `back_begin`.
struct Answer {
  static constexpr std::uint16_t did_not_run = UINT16_MAX;

  std::uint16_t status;
  std::uint16_t step;  ///< where a chain stopped
};
static_assert(sizeof(Answer) == 4);

constexpr std::size_t bytes_for_bits(std::size_t bits) noexcept { return (bits + 7) / 8; }

/// Takes bytes from the front of a frame, or adds them at its end. Beyond the frame it does neither.
template <class Byte>
class Tape {
 public:
  Tape() noexcept = default;
  explicit Tape(std::span<Byte> bytes) noexcept
      : begin_(bytes.data()), at_(begin_), end_(begin_ + bytes.size()) {}

  std::size_t used() const noexcept { return static_cast<std::size_t>(at_ - begin_); }
  std::size_t left() const noexcept { return static_cast<std::size_t>(end_ - at_); }

  /// The next bytes, or null.
  Byte* take(std::size_t size) noexcept {
    if (size > left()) return nullptr;
    at_ += size;
    return at_ - size;
  }
  void give_back(std::size_t size) noexcept { at_ -= size; }

  template <class T>
  bool read(T* items, std::size_t count = 1) noexcept {
    const Byte* const bytes = take(count * sizeof(T));
    if (bytes != nullptr && count != 0) std::memcpy(items, bytes, count * sizeof(T));
    return bytes != nullptr;
  }

  template <class T>
  bool write(const T* items, std::size_t count = 1) noexcept {
    static_assert(std::has_unique_object_representations_v<T>, "padding would leak memory to the peer");
    Byte* const bytes = take(count * sizeof(T));
    if (bytes != nullptr && count != 0) std::memcpy(bytes, items, count * sizeof(T));
    return bytes != nullptr;
  }

 private:
  Byte* begin_ = nullptr;
  Byte* at_ = nullptr;
  Byte* end_ = nullptr;
};

using Reader = Tape<const std::byte>;
using Writer = Tape<std::byte>;

}  // namespace weft::program::wire
