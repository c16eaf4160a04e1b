// Finding a partition key in a port's table.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace weft::verbs {

/// `port` is its folder in sysfs. None for key zero, and on Ethernet, which has no partitions. Throws
/// Errc::no_path if the port is no member.
std::optional<std::uint16_t> partition_index(const std::filesystem::path& port, std::uint16_t key);

}  // namespace weft::verbs
