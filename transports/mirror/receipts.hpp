// The answers that a mirror has given, so that an operation which is repeated after a failure runs only once.
#pragma once

#include <list>
#include <map>
#include <vector>

#include "transports/clock.hpp"
#include "transports/program/primary.hpp"

namespace weft::mirror {

/// It has the last one of each slot of each queue, for program::receipt_lifetime.
class Receipts {
 public:
  static constexpr std::size_t max_bytes = std::size_t{64} << 20;

  struct Receipt {
    program::wire::Once once;
    std::vector<std::byte> answer;
    Clock::time_point given;
  };

  /// Empty if there is none.
  program::Range find(const program::wire::Once& once) const noexcept;
  void keep(const program::wire::Once& once, program::Range answer, Clock::time_point now);
  bool has_room(Clock::time_point now) noexcept;

  /// The oldest first.
  const std::list<Receipt>& all() const noexcept { return receipts_; }

 private:
  void expire(Clock::time_point now) noexcept;

  std::list<Receipt> receipts_;
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::list<Receipt>::iterator> by_slot_;
  std::size_t bytes_ = 0;
};

}  // namespace weft::mirror
