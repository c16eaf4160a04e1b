#include "control/service/state_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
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

}  // namespace

StateDirectory::StateDirectory(std::string path, Use use) : path_(std::move(path)) {
  std::error_code error;
  if (use == Use::own) std::filesystem::create_directories(path_, error);
  if (error) base::fail_system("make the directory " + path_, error.value());
  directory_ = base::Fd(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory_) base::fail_system("open the directory " + path_);
  if (use == Use::read || ::flock(directory_.get(), LOCK_EX | LOCK_NB) == 0) return;
  if (errno != EWOULDBLOCK) base::fail_system("lock the directory " + path_);
  base::fail(Errc::busy, "another weftd is using {}; stop it, or give this one another --dir", path_);
}

bool StateDirectory::has_store() const { return exists(store_file()); }

Identity StateDirectory::authority() const {
  const std::string certificate = certificate_file();
  const std::string key = key_file();
  // The certificate's draft is stored before the key, so a start that was cut short leaves either no key
  // or all that it takes to finish.
  if (!exists(certificate)) {
    if (!exists(key)) {
      const Identity made = make_authority();
      base::write_draft(certificate, made.certificate, 0644);
      base::write_draft(key, made.key, 0600);
      base::publish_draft(key);
    } else if (!exists(base::draft_of(certificate))) {
      base::fail(Errc::bad_configuration,
                 "{} is missing; restore it from any client's copy, or remove {} too for a new authority",
                 certificate, key);
    }
    base::publish_draft(certificate);
  }
  try {
    Identity kept{base::read_text_file(certificate, max_file_bytes),
                  base::read_text_file(key, max_file_bytes)};
    // This fails unless the two are whole and belong together.
    issue(kept, {"localhost"});
    return kept;
  } catch (const Error& error) {
    base::fail(Errc::bad_configuration, "{}; restore {} and {}, or remove both for a new authority",
               error.what(), certificate, key);
  }
}

Identity StateDirectory::identity_for(const std::vector<std::string>& hosts) const {
  return issue(authority(), hosts);
}

std::string StateDirectory::admin_token() const {
  const std::string file = token_file();
  if (!exists(file)) {
    base::replace_file(file, base::random_hex(32) + "\n", 0600);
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

bool StateDirectory::has_secrets() const {
  return exists(certificate_file()) || exists(key_file()) || exists(token_file());
}

Secrets StateDirectory::secrets() const { return {authority(), admin_token()}; }

void StateDirectory::adopt(const Secrets& secrets) const {
  const std::tuple<std::string, std::string, mode_t> files[] = {
      {certificate_file(), secrets.authority.certificate, 0644},
      {key_file(), secrets.authority.key, 0600},
      {token_file(), secrets.admin_token + "\n", 0600}};
  for (const auto& [file, text, mode] : files) {
    if (!exists(file) || base::trimmed(base::read_text_file(file, max_file_bytes)) == base::trimmed(text))
      continue;
    base::fail(
        Errc::bad_configuration,
        "{} is not that of the database's service; check the database's address, or remove the file to "
        "get the database's",
        file);
  }
  for (const auto& [file, text, mode] : files) {
    if (!exists(file)) base::replace_file(file, text, mode);
  }
}

bool StateDirectory::is_replica() const { return exists(replica_file()); }

void StateDirectory::refuse_if_replica() const {
  if (is_replica())
    base::fail(Errc::bad_configuration, "the service of {} is kept in PostgreSQL; name its --database",
               path_);
}

void StateDirectory::make_replica() const {
  if (!is_replica()) {
    base::replace_file(replica_file(), "This service is kept in PostgreSQL, and weftd needs --database.\n",
                       0644);
  }
  if (has_store() && ::rename(store_file().c_str(), (store_file() + ".moved").c_str()) != 0)
    base::fail_system("set aside " + store_file());
}

void StateDirectory::rename(const std::string& path) {
  const base::Fd parent(::openat(directory_.get(), "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (::fsync(directory_.get()) != 0 || ::rename(path_.c_str(), path.c_str()) != 0 ||
      ::fsync(parent.get()) != 0)
    base::fail_system("make the directory " + path);
  path_ = path;
}

}  // namespace weft::control
