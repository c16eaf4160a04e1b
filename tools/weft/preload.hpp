// Getting weft's libraries into a command.
#pragma once

#include <filesystem>
#include <string>

namespace weft::cli {

/// As execvp finds it, or empty.
std::filesystem::path find_program(const std::string& name);
/// Of a list with colons.
void prepend_to_variable(const char* variable, const std::string& item);

/// Sets the variables with which this process's children load libweft-malloc.so.
void preload_allocator();

/// Warns if the loader will not honour them for that program.
void warn_unless_preloadable(const std::string& program);

}  // namespace weft::cli
