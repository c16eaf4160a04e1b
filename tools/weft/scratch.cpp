#include "tools/weft/scratch.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/secret.hpp"
#include "tools/weft/child.hpp"
#include "tools/weft/files.hpp"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "weft-up-";
// Locked while its run lives. It is empty until the lock is taken.
constexpr const char* marker = "temporary.lock";

bool is_abandoned(const fs::path& directory) {
  struct stat status {};
  if (!directory.filename().string().starts_with(prefix) || ::lstat(directory.c_str(), &status) != 0 ||
      !S_ISDIR(status.st_mode) || status.st_uid != ::geteuid()) {
    return false;
  }
  const base::Fd lock(::open((directory / marker).c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  return lock && ::fstat(lock.get(), &status) == 0 && status.st_size > 0 &&
         ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0;
}

void sweep(const fs::path& parent) {
  std::error_code stop;
  std::error_code ignored;
  for (fs::directory_iterator entry(parent, stop), end; !stop && entry != end; entry.increment(stop)) {
    if (is_abandoned(entry->path())) fs::remove_all(entry->path(), ignored);
  }
}

[[noreturn]] void be_janitor(int lifeline, const std::string& directory) {
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, nullptr);
  for (char byte = 0; ::read(lifeline, &byte, 1) > 0;) {
  }
  std::error_code ignored;
  fs::remove_all(directory, ignored);
  ::_exit(0);
}

}  // namespace

Scratch::Scratch() : path_(fmt::format("{}/{}{}", temporary_directory(), prefix, base::random_hex(8))) {
  sweep(temporary_directory());

  // The janitor comes first, so that at no instant is there a directory without one.
  Pipe pipe = Pipe::open();
  janitor_ = ::fork();
  if (janitor_ < 0) base::fail_system("start a process");
  if (janitor_ == 0) {
    pipe.writer.reset();
    be_janitor(pipe.reader.get(), path_);
  }
  // In a group of its own it survives a SIGKILL to this one.
  ::setpgid(janitor_, janitor_);
  lifeline_ = std::move(pipe.writer);

  const std::string action = fmt::format("make a directory in {} (TMPDIR)", temporary_directory());
  if (::mkdir(path_.c_str(), 0700) != 0) base::fail_system(action);
  lock_ = base::Fd(::open((fs::path(path_) / marker).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600));
  if (!lock_) base::fail_system(action);
  // On a file system without locks the marker stays empty, and nobody sweeps the directory.
  if (::flock(lock_.get(), LOCK_EX) == 0 && ::ftruncate(lock_.get(), 1) != 0) base::fail_system(action);
}

Scratch::~Scratch() {
  lock_.reset();
  lifeline_.reset();
  ::waitpid(janitor_, nullptr, 0);
}

}  // namespace weft::cli
