// Fits the verbs path's cost model to the hardware at hand.
#pragma once

#include <string>

namespace weft::bench {

/// A `[verbs]` table for weft.toml. It uses WEFT_SERVICE if that is set, else a private fabric.
std::string calibrate(std::size_t samples);

}  // namespace weft::bench
