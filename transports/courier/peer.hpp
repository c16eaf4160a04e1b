// What a courier knows of another.
#pragma once

#include <deque>
#include <optional>

#include "transports/clock.hpp"
#include "transports/courier/frames.hpp"
#include "transports/courier/name.hpp"
#include "transports/courier/ring.hpp"
#include "transports/tether/channel.hpp"

namespace weft::courier {

/// The bytes of messages that a courier may send before its peer has made room for more.
inline constexpr std::uint64_t allowance_bytes = 2 << 20;

/// What a message takes of that, which is no less than it takes to keep it.
constexpr std::uint64_t cost_of(std::size_t payload_bytes) noexcept { return payload_bytes + 384; }

/// The exchange's part. Each direction has its own tether, which the sender dials, so that two couriers that
/// start at once have nothing to settle.
struct Contact {
  std::unique_ptr<Outlet> outlet;  ///< null until a way is agreed
  RingWriter* ring_out = nullptr;  ///< the outlet is one of these two
  FrameWriter* frames_out = nullptr;
  std::optional<RingReader> ring_in;
  Status status = WEFT_OK;  ///< why it is lost, which is for good
  pid_t process = 0;        ///< set if its memory can be read from here

  Name name;
  std::optional<tether::Channel> out;
  std::optional<tether::Channel> in;

  /// Finding a way for the outlet.
  struct Search {
    std::size_t candidate = 0;
    std::string objections{};
    bool fell_back = false;
    std::unique_ptr<RingWriter> ring{};
    Carrier* carrier = nullptr;
    std::unique_ptr<Route> route{};
    std::uint64_t session = 0;
    Clock::time_point pinged{};
    unsigned pings = 0;
    unsigned pongs = 0;
  };
  std::unique_ptr<Search> search;

  Carrier* carrier_in = nullptr;
  std::uint64_t session_in = 0;
  FrameReader frames_in;

  /// Between the first sign of its end and the last of its records.
  struct Parting {
    Status status;
    Clock::duration patience;
  };
  std::optional<Parting> parting;
  std::optional<std::uint64_t> last_frame;  ///< set by its goodbye
};

struct Peer : Contact {
  std::uint64_t credit = allowance_bytes;
  bool throttled = false;  ///< it keeps no more messages for now
  bool busy = false;
  std::uint64_t flushed_in = 0;  ///< the round of progress in which a frame last left
  List<Operation> requests;      ///< in Stage::turn
  List<Operation> unflushed;
  List<Operation> chores;                    ///< in Stage::chance or Stage::room
  List<Operation> waiting;                   ///< in any other
  std::deque<std::vector<std::byte>> notes;  ///< records that are no requests, and have found no room

  std::size_t outstanding = 0;      ///< requests that have started and not ended
  const Operation* gate = nullptr;  ///< the last request, while it is an offer or a large read under way
  bool gate_failed = false;

  // As their receiver.
  std::uint64_t credit_owed = 0;
  bool is_held_back = false;
  bool request_failed = false;  ///< the last one
};

}  // namespace weft::courier
