#include "control/service/state_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>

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

bool exists(const std::string& file) { return ::access(file.c_str(), F_OK) == 0; }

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
  // The certificate is written last, so a start that was cut short simply begins again.
  if (!exists(certificate)) {
    const Identity authority = make_authority();
    write(key, authority.key, 0600);
    write(certificate, authority.certificate, 0644);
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
  if (!exists(file)) write(file, base::random_hex(32) + "\n", 0600);
  std::string token(base::trimmed(base::read_text_file(file, max_file_bytes)));
  if (token.size() < min_token_bytes || token.size() > max_token_bytes ||
      !std::all_of(token.begin(), token.end(), [](char c) { return c > ' ' && c < 0x7f; })) {
    base::fail(Errc::bad_configuration,
               "{} must hold one word of {} to {} ASCII characters; remove it for a new token", file,
               min_token_bytes, max_token_bytes);
  }
  return token;
}

void StateDirectory::write(const std::string& file, const std::string& text, mode_t mode) const {
  const std::string draft = file + ".new";
  ::unlink(draft.c_str());
  const base::Fd fd(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!fd) base::fail_system("write " + file);
  errno = ENOSPC;  // A short write sets none.
  if (::write(fd.get(), text.data(), text.size()) != std::ssize(text) || ::fsync(fd.get()) != 0 ||
      ::rename(draft.c_str(), file.c_str()) != 0 || ::fsync(directory_.get()) != 0) {
    base::fail_system("write " + file);
  }
}

}  // namespace weft::control
