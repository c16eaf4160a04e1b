#include "control/service/state_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/secret.hpp"
#include "base/text.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_file_bytes = 64U << 10;
constexpr std::size_t min_token_bytes = 16;
constexpr std::size_t max_token_bytes = 1024;

/// A link counts even if it leads nowhere, as to a volume that is not mounted yet.
bool exists(const std::string& file) {
  struct stat status {};
  return ::lstat(file.c_str(), &status) == 0 || errno != ENOENT;
}

std::string draft_of(const std::string& file) { return file + ".new"; }

}  // namespace

StateDirectory::StateDirectory(std::string path) : path_(std::move(path)) {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  if (error) base::fail_system("make the directory " + path_, error.value());
  directory_ = base::Fd(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory_) base::fail_system("open the directory " + path_);
  if (::flock(directory_.get(), LOCK_EX | LOCK_NB) == 0) return;
  if (errno != EWOULDBLOCK) base::fail_system("lock the directory " + path_);
  base::fail(Errc::busy, "another weftd is using {}; stop it, or give this one another --dir", path_);
}

Identity StateDirectory::identity_for(const std::vector<std::string>& hosts) const {
  const std::string certificate = path_ + "/ca.pem";
  const std::string key = path_ + "/ca.key";
  // The certificate's draft is stored before the key, so a start that was cut short leaves either no key
  // or all that it takes to finish.
  if (!exists(certificate)) {
    if (!exists(key)) {
      const Identity authority = make_authority();
      draft(certificate, authority.certificate, 0644);
      draft(key, authority.key, 0600);
      publish(key);
    } else if (!exists(draft_of(certificate))) {
      base::fail(Errc::bad_configuration,
                 "{} is missing; restore it from any client's copy, or remove {} too for a new authority",
                 certificate, key);
    }
    publish(certificate);
  }
  try {
    return issue(
        {base::read_text_file(certificate, max_file_bytes), base::read_text_file(key, max_file_bytes)},
        hosts);
  } catch (const Error& error) {
    base::fail(Errc::bad_configuration, "{}; restore {} and {}, or remove both for a new authority",
               error.what(), certificate, key);
  }
}

std::string StateDirectory::admin_token() const {
  const std::string file = path_ + "/admin.token";
  if (!exists(file)) {
    draft(file, base::random_hex(32) + "\n", 0600);
    publish(file);
  }
  std::string token(base::trimmed(base::read_text_file(file, max_file_bytes)));
  if (token.size() < min_token_bytes || token.size() > max_token_bytes ||
      !std::all_of(token.begin(), token.end(), [](char c) { return c > ' ' && c < 0x7f; })) {
    base::fail(Errc::bad_configuration,
               "{} must hold one word of {} to {} ASCII characters; remove it for a new token", file,
               min_token_bytes, max_token_bytes);
  }
  return token;
}

void StateDirectory::draft(const std::string& file, const std::string& text, mode_t mode) const {
  ::unlink(draft_of(file).c_str());
  const base::Fd fd(::open(draft_of(file).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!fd) base::fail_system("write " + file);
  errno = ENOSPC;  // A short write sets none.
  if (::write(fd.get(), text.data(), text.size()) != std::ssize(text) || ::fsync(fd.get()) != 0 ||
      ::fsync(directory_.get()) != 0) {
    base::fail_system("write " + file);
  }
}

void StateDirectory::publish(const std::string& file) const {
  if (::rename(draft_of(file).c_str(), file.c_str()) != 0 || ::fsync(directory_.get()) != 0) {
    base::fail_system("write " + file);
  }
}

}  // namespace weft::control
