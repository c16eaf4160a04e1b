// The library's own symmetric variables. Each PE has one board, which starts as zeros.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::shmem {

/// Of this layout and its use, and of the card that a PE publishes.
inline constexpr unsigned wire_version = 1;

inline constexpr std::size_t max_teams = 128;
inline constexpr std::size_t max_segments = 16;

/// What the collectives of one group need. That of an active set lies in the caller's pSync.
struct SyncWords {
  std::array<std::uint64_t, 31> arrivals;  ///< for each round of a barrier, counted up by one other member
  std::uint64_t offer;                     ///< the bytes that this member brings to a collect
  std::array<std::uint64_t, 4> ballot;     ///< reduced in place, when the members have to agree
};
static_assert(sizeof(SyncWords) == 288);

struct Board {
  struct alignas(64) TeamWords : SyncWords {};
  using Ticket = std::array<char, 4096>;

  std::array<TeamWords, max_teams> teams;
  TeamWords parting;                         ///< of shmem_finalize, which so releases no other barrier
  std::array<Ticket, max_segments> tickets;  ///< of this PE's segments, each ended by a NUL
  std::uint64_t finalizing;                  ///< this PE takes part in no other collective
  std::uint64_t farewell;                    ///< the PE before this one is leaving in good order
  std::uint64_t exit_order;                  ///< from shmem_global_exit: the status, and bit 32
  std::uint64_t flushed;                     ///< this PE has obeyed that, and waits for the next
  std::uint64_t dismissed;
};
static_assert(sizeof(Board) == 106880);

}  // namespace weft::shmem
