#include "base/files.hpp"

#include <fcntl.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace weft::base {
namespace {

bool sync_directory_of(const std::string& file) {
  const Fd directory(
      ::open(std::filesystem::absolute(file).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return directory && ::fsync(directory.get()) == 0;
}

}  // namespace

std::string draft_of(const std::string& file) { return file + ".new"; }

void write_draft(const std::string& file, std::string_view text, mode_t mode) {
  ::unlink(draft_of(file).c_str());
  const Fd fd(::open(draft_of(file).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!fd) fail_system("write " + file);
  errno = ENOSPC;  // A short write sets none.
  if (::write(fd.get(), text.data(), text.size()) != std::ssize(text) || ::fsync(fd.get()) != 0 ||
      !sync_directory_of(file))
    fail_system("write " + file);
}

void publish_draft(const std::string& file) {
  if (::rename(draft_of(file).c_str(), file.c_str()) != 0 || !sync_directory_of(file))
    fail_system("write " + file);
}

}  // namespace weft::base
