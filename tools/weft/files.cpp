#include "tools/weft/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/error.hpp"
#include "base/secret.hpp"

namespace weft::cli {
namespace {

void write_all(int fd, std::span<const std::byte> bytes, std::string_view action) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) base::fail_system(action);
    if (count > 0) bytes = bytes.subspan(count);
  }
}

/// As /dev/stdout is, which must be written where the shell left it and never replaced.
bool is_stdout(const struct stat& file) {
  struct stat out {};
  return ::fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file.st_dev && out.st_ino == file.st_ino;
}

/// The file that a write to `file` reaches, through links, whether or not it exists yet.
std::filesystem::path destination_of(const std::string& file) {
  constexpr int max_links = 40;  // The kernel's limit.
  std::filesystem::path path = std::filesystem::absolute(file);
  for (int links = 0; std::filesystem::is_symlink(path); ++links) {
    if (links == max_links) base::fail_system("write " + file, ELOOP);
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return path;
}

}  // namespace

void write_stdout(std::string_view text) {
  write_all(STDOUT_FILENO, std::as_bytes(std::span(text)), "write to stdout");
}

std::string temporary_directory() {
  const char* chosen = ::secure_getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? std::filesystem::absolute(chosen).string() : "/tmp";
}

InputFile::InputFile(const std::string& file, std::uint64_t max_bytes)
    : name_(file == "-" ? "stdin" : file),
      fd_(file == "-" ? ::dup(STDIN_FILENO) : ::open(file.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  if (!fd_ || ::fstat(fd_.get(), &status) != 0) base::fail_system("read " + name_);
  // The files of /proc and /sys have no blocks, and state a size that is not their length.
  if (S_ISREG(status.st_mode) && (status.st_blocks > 0 || status.st_size > ::getpagesize())) {
    const off_t left = status.st_size - ::lseek(fd_.get(), 0, SEEK_CUR);
    size_bytes_ = std::min<std::uint64_t>(std::max<off_t>(left, 0), max_bytes);
  } else {
    spool(max_bytes);
  }
}

void InputFile::spool(std::uint64_t max_bytes) {
  const std::string action = fmt::format("hold {} in {} (TMPDIR)", name_, temporary_directory());
  std::string path = temporary_directory() + "/weft-put-XXXXXX";
  base::Fd copy(::mkostemp(path.data(), O_CLOEXEC));
  if (!copy || ::unlink(path.c_str()) != 0) base::fail_system(action);

  std::vector<std::byte> buffer(1 << 20);
  while (size_bytes_ < max_bytes) {
    const std::size_t count = read_some({buffer.data(), std::min(buffer.size(), max_bytes - size_bytes_)});
    if (count == 0) break;
    write_all(copy.get(), {buffer.data(), count}, action);
    size_bytes_ += count;
  }
  if (::lseek(copy.get(), 0, SEEK_SET) != 0) base::fail_system(action);
  fd_ = std::move(copy);
}

std::size_t InputFile::read_some(std::span<std::byte> buffer) {
  while (true) {
    const ssize_t count = ::read(fd_.get(), buffer.data(), buffer.size());
    if (count >= 0) return count;
    if (errno != EINTR) base::fail_system("read " + name_);
  }
}

void InputFile::read(std::span<std::byte> buffer) {
  while (!buffer.empty()) {
    const std::size_t count = read_some(buffer);
    if (count == 0) base::fail(Errc::system, "{} shrank while it was read; put it again", name_);
    buffer = buffer.subspan(count);
  }
}

OutputFile::OutputFile(const std::string& file) : action_(file == "-" ? "write to stdout" : "write " + file) {
  struct stat status {};
  const bool exists = ::stat(file.c_str(), &status) == 0;
  if (file == "-" || (exists && is_stdout(status))) {
    fd_ = base::Fd(::dup(STDOUT_FILENO));
  } else if (!exists) {
    if (errno != ENOENT || file.empty()) base::fail_system(action_);
    open_draft(file, 0666);
  } else if (!S_ISREG(status.st_mode)) {
    fd_ = base::Fd(::open(file.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  } else if (::access(file.c_str(), W_OK) == 0) {
    open_draft(file, 0600);
    // The replacement keeps the file's owner and mode as far as this user and the file system allow.
    [[maybe_unused]] const int ignored = ::fchown(fd_.get(), status.st_uid, status.st_gid);
    ::fchmod(fd_.get(), status.st_mode & 0777);
  }
  if (!fd_) base::fail_system(action_);
}

void OutputFile::open_draft(const std::string& file, mode_t mode) {
  const auto target = destination_of(file);
  target_ = target;
  draft_ = target.parent_path() / (".weft-get-" + base::random_hex(8));
  // An unnamed file leaves nothing behind if this process is killed, but not every file system has them.
  fd_ = base::Fd(::open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (fd_) return;
  fd_ = base::Fd(::open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
  if (!fd_) base::fail_system(action_);
  draft_named_ = true;
}

OutputFile::~OutputFile() {
  if (draft_named_) ::unlink(draft_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) { write_all(fd_.get(), bytes, action_); }

void OutputFile::commit() {
  if (target_.empty()) return;
  if (::fsync(fd_.get()) != 0) base::fail_system(action_);
  const std::string self = fmt::format("/proc/self/fd/{}", fd_.get());
  if (!draft_named_ && ::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    base::fail_system(action_);
  }
  draft_named_ = true;
  if (::rename(draft_.c_str(), target_.c_str()) != 0) base::fail_system(action_);
  draft_named_ = false;
}

}  // namespace weft::cli
