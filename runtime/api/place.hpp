// Reading a caller's places. Each throws weft::Error for what is not valid.
#pragma once

#include <vector>
#include <weft/place.hpp>

namespace weft::runtime::api {

/// A struct of this version, whose `struct_size` is not looked at.
Place read_place(const weft_place& place);

/// An array of whatever version. A count of 0 gives none.
std::vector<Place> read_places(const weft_place* places, std::size_t count);

/// None for WEFT_POLICY_DEFAULT.
std::optional<Policy> read_policy(weft_policy policy);

}  // namespace weft::runtime::api
