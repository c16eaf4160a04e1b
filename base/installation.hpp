// Finding weft's other files from its running program, in the build tree and wherever it is installed.
#pragma once

#include <string>

namespace weft::base {

// Both give a whole path, or throw Errc::not_found.

/// A command, or a helper that only weft starts.
std::string installed_program(const std::string& name);
/// A library or a plugin.
std::string installed_library(const std::string& name);

bool has_installed_program(const std::string& name);

}  // namespace weft::base
