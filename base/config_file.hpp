// Reading one weft.toml.
#pragma once

#include <string>

#include "base/config.hpp"

namespace weft::base {

/// Whether the user chose a file, or it merely lies in the working directory.
enum class Trust { chosen, found };

/// Throws weft::Error, naming the line.
Config read_config_file(const std::string& file, Trust trust);

}  // namespace weft::base
