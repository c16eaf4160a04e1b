#include "base/installation.hpp"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <set>
#include <span>

#include "base/error.hpp"

namespace weft::base {
namespace {

namespace fs = std::filesystem;

using Ways = std::span<const char* const>;

// From the running program's folder. The build tree's come first.
constexpr std::array to_programs{".", WEFT_BIN_TO_HELPERS};
constexpr std::array to_libraries{"../lib", WEFT_BIN_TO_LIBRARIES, WEFT_BIN_TO_PLUGINS};

fs::path file_at(const char* way, const std::string& name) {
  return (fs::read_symlink("/proc/self/exe").parent_path() / way / name).lexically_normal();
}

/// Empty if it is nowhere.
std::string search(Ways ways, const std::string& name, int access) {
  for (const char* way : ways) {
    if (const fs::path file = file_at(way, name); ::access(file.c_str(), access) == 0) return file;
  }
  return {};
}

std::string require(Ways ways, const std::string& name, int access) {
  if (std::string file = search(ways, name, access); !file.empty()) return file;
  std::set<std::string> files;
  std::string tried;
  for (const char* way : ways) {
    if (const std::string file = file_at(way, name); files.insert(file).second)
      tried += (tried.empty() ? "" : " or ") + file;
  }
  fail(Errc::not_found, "cannot {} {}; build or install all of weft, open to this user",
       access == X_OK ? "run" : "read", tried);
}

}  // namespace

std::string installed_program(const std::string& name) { return require(to_programs, name, X_OK); }

std::string installed_library(const std::string& name) { return require(to_libraries, name, R_OK); }

bool has_installed_program(const std::string& name) { return !search(to_programs, name, X_OK).empty(); }

}  // namespace weft::base
