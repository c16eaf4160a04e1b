// JSON that asks for something, where a slip must not pass for another wish.
#pragma once

#include "control/redfish/json.hpp"

namespace weft::control {

/// As `parse_object`, and refuses a key that an object has twice, and `Oem.Weft` in another case.
Json parse_request(std::string_view text);

}  // namespace weft::control
