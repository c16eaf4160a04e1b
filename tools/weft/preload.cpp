#include "tools/weft/preload.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>
#include <sstream>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/installation.hpp"
#include "tools/weft/child.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* library_name = "libweft-malloc.so";

/// Null if it can be preloaded, or if that cannot be told.
const char* obstacle(const fs::path& program) {
  struct stat about {};
  if (::stat(program.c_str(), &about) != 0 || !S_ISREG(about.st_mode)) return nullptr;
  if (((about.st_mode & S_ISUID) != 0 && about.st_uid != ::getuid()) ||
      ((about.st_mode & S_ISGID) != 0 && about.st_gid != ::getgid())) {
    return "runs as another user or group";
  }
  const base::Fd file(::open(program.c_str(), O_RDONLY | O_CLOEXEC));
  const auto read_at = [&](auto& record, std::uint64_t offset) {
    return ::pread(file.get(), &record, sizeof record, static_cast<off_t>(offset)) == sizeof record;
  };
  Elf64_Ehdr header{};
  if (!read_at(header, 0) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return nullptr;
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return "is a 32-bit program";
  for (unsigned index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    if (!read_at(segment, header.e_phoff + index * sizeof segment) || segment.p_type == PT_INTERP)
      return nullptr;
  }
  return "is linked statically";
}

}  // namespace

void prepend_to_variable(const char* variable, const std::string& item) {
  const char* given = std::getenv(variable);
  const std::string before = given != nullptr ? given : "";
  if (!(before + ':').starts_with(item + ':'))
    export_variable(variable, before.empty() ? item : item + ':' + before);
}

fs::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::path file = fs::path(folder) / name; ::access(file.c_str(), X_OK) == 0) return file;
  }
  return {};
}

void preload_allocator() {
  const std::string library = base::installed_library(library_name);
  // The loader has no way to quote. Its list of folders, unlike that of preloads, may hold spaces.
  if (library.find_first_of(":;$") != std::string::npos) {
    base::fail(Errc::unsupported,
               "the loader cannot be given {}; install weft in a folder with no `:`, `;` or `$`", library);
  }
  const bool spaced = library.find(' ') != std::string::npos;
  if (spaced) prepend_to_variable("LD_LIBRARY_PATH", fs::path(library).parent_path());
  prepend_to_variable("LD_PRELOAD", spaced ? library_name : library);
}

void warn_unless_preloadable(const std::string& program) {
  if (const char* reason = obstacle(find_program(program))) {
    tell(fmt::format("{} {}, so it keeps its own heap", program, reason));
  }
}

}  // namespace weft::cli
