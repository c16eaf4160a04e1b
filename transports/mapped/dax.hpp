// Finding the DAX device that shows a CXL memory device's capacity on this host.
#pragma once

#include <string>
#include <string_view>

namespace weft::mapped {

/// Such as /dev/dax0.0, or empty if there is none, or none that starts where the device does and shows it
/// alone. The serial number is in hexadecimal, with or without `0x` and dashes. `root` is where /sys is.
std::string find_dax_device(std::string_view serial, const std::string& root = {});

}  // namespace weft::mapped
