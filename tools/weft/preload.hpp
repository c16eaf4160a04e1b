// Getting libweft-malloc.so into a command.
#pragma once

#include <string>

namespace weft::cli {

/// Sets the variables with which this process's children load it. Throws if it is not installed.
void preload_allocator();

/// Warns if the loader will not honour them for that program.
void warn_unless_preloadable(const std::string& program);

}  // namespace weft::cli
