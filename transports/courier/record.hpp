// What couriers tell each other. Records from one to another arrive in order, whatever carries them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::courier {

/// Of rings, frames and records together. Couriers compare it when they meet.
inline constexpr std::uint32_t wire_version = 1;

/// A message matches only receives of its own space.
enum class Space : std::uint8_t { plain, tagged, collective };
inline constexpr std::size_t space_count = 3;

/// Each kind names what follows the record. `id` is an operation's number at the courier that has it.
enum class Kind : std::uint8_t {
  // Requests. `id` is the sender's.
  message,      ///< the bytes
  offer,        ///< an Offer of a message that stays where it is until it is matched
  write,        ///< an Access and the bytes
  write_offer,  ///< an Access and an Offer
  read,         ///< an Access
  atomic,       ///< an Access, the operands, and perhaps as many comparands

  // The rest. `id` is the receiver's.
  answer,        ///< what was read, if anything; ends the operation with `status`
  answer_offer,  ///< an Offer of what a read asks for
  pull,          ///< asks an offer's source for its first `data` bytes, as parts for operation `tag`
  part,          ///< the next bytes
  help,          ///< a Help, for an offer's source
  helped,        ///< with `status`
  credit,        ///< for `data` more bytes of messages; none means that they have to be offered for now
};

/// How bytes move between two processes.
enum class Way : std::uint8_t { ring, single_copy, verbs, fabric };
inline constexpr std::size_t way_count = 4;

struct Record {
  enum Flag : std::uint8_t {
    has_data = 1,
    wants_answer = 2,  ///< of a message; every other request gets one
    linked = 4,        ///< it is cancelled if the request before it failed
    fetches = 8,       ///< of an atomic
  };

  Kind kind;
  Space space{};
  std::uint8_t flags = 0;
  std::uint8_t status = 0;
  std::uint32_t size_bytes = 0;  ///< of what follows
  std::uint32_t id = 0;
  std::uint8_t element = 0;  ///< of an atomic, as is the next
  std::uint8_t combine = 0;
  Way way{};  ///< of the answer to an offer: how `data` bytes were taken that no part carried
  std::uint8_t reserved = 0;
  std::uint64_t tag = 0;
  std::uint64_t data = 0;
};
static_assert(sizeof(Record) == 32);

/// What a small message's record is made of, in the place that it is sent from. A record that was first put
/// together on the stack could be copied only after every earlier store had reached the cache, and the last
/// message's stores wait for a line that the reader has. Between distant cores that slows a stream by half.
struct Envelope {
  Space space;
  std::uint8_t flags;
  std::uint32_t size_bytes;
  std::uint64_t tag;
  std::uint64_t data;

  Record record() const noexcept {
    return {.kind = Kind::message,
            .space = space,
            .flags = flags,
            .size_bytes = size_bytes,
            .tag = tag,
            .data = data};
  }
};

/// Strided blocks of a target.
struct Access {
  std::uint64_t key;
  std::uint64_t offset;
  std::uint64_t block;
  std::uint64_t stride;
  std::uint64_t count;
};
static_assert(sizeof(Access) == 40);

/// Bytes that wait at their source. The sink takes them directly if it can, and else pulls them.
struct Offer {
  std::uint64_t size_bytes;
  std::uint64_t address;
  std::uint64_t key;
  std::uint32_t source;  ///< the operation that has them
  Way way;               ///< that `address` and `key` are for; `ring` stands for none
  std::uint8_t reserved[3];
};
static_assert(sizeof(Offer) == 32);

/// Asks a source to write the end of its bytes into the sink's process while the sink reads the start.
struct Help {
  std::uint64_t ticket;  ///< whoever takes it from the ring does the work
  std::uint64_t address;
  std::uint64_t offset;
  std::uint64_t size_bytes;
};
static_assert(sizeof(Help) == 32);

/// The bytes of the user that one record can carry on every path.
inline constexpr std::size_t least_payload_bytes = 8192;

}  // namespace weft::courier
