// CXL memory devices, through libcxl and libndctl.
#pragma once

#include "control/agents/hardware.hpp"

namespace weft::control {

/// Lists the devices, and tells each DAX device which of them it lies on.
void find_cxl(Hardware& hardware);

/// Takes a device's persistent memory as far as a DAX device: a region if it is in none, and a namespace if
/// that has none. It removes and converts nothing. Throws weft::Error.
void bring_online(const std::string& device);

}  // namespace weft::control
