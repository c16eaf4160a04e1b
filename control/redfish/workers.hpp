// How much slow work an agent does at once.
#pragma once

#include <cstddef>

namespace weft::control {

/// A loop has this many workers, and the service sends an agent no more orders at once. An order's time
/// runs from when it is sent, so one that waited for a worker would make a busy agent seem dead.
inline constexpr std::size_t max_orders_in_flight = 16;

}  // namespace weft::control
