// Which adapters are next to a CPU.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace weft::link {

/// The indexes of the network interfaces: first those whose adapter is local to the CPU, and last those whose
/// adapter is not. `turn` rotates those that are alike. `folder` has a folder for each interface.
std::vector<std::size_t> nearest_first(std::span<const std::string> interfaces, unsigned cpu, unsigned turn,
                                       const std::string& folder = "/sys/class/net");

}  // namespace weft::link
