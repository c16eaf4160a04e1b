#include "base/config.hpp"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/config_file.hpp"
#include "base/config_keys.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::base {
namespace {

constexpr std::size_t max_token_file_bytes = 4096;

/// Empty if it is unset, or if the program runs with privileges that its caller lacks.
std::string variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value == nullptr ? "" : std::string(trimmed(value));
}

/// Runs `step`, and blames what it throws on `origin`.
template <class Step>
void blaming(std::string_view origin, Step step) {
  try {
    step();
  } catch (const Error& error) {
    if (code_of(error) == Errc::bad_configuration) throw;
    fail(Errc::bad_configuration, "{}: {}", origin, error.what());
  }
}

/// Anyone can leave a file in a shared directory such as /tmp.
bool is_own_file(const char* file) {
  struct stat status {};
  if (::getauxval(AT_SECURE) != 0 || ::stat(file, &status) != 0 || !S_ISREG(status.st_mode)) return false;
  if (status.st_uid == ::geteuid() || status.st_uid == 0) return true;
  log(LogLevel::warning, "{} belongs to another user and is ignored; to use it, set WEFT_CONFIG", file);
  return false;
}

Config read_first_file(const std::string& given) {
  const std::string chosen = given.empty() ? variable("WEFT_CONFIG") : given;
  if (!chosen.empty()) return read_config_file(chosen, Trust::chosen);
  if (is_own_file("./weft.toml")) return read_config_file("./weft.toml", Trust::found);

  for (const std::string& folder : {personal_folder(), std::string("/etc/weft")}) {
    const std::string file = folder + "/weft.toml";
    if (::access(file.c_str(), F_OK) == 0) return read_config_file(file, Trust::chosen);
  }
  return {};
}

}  // namespace

std::string personal_folder() {
  const std::string folder = variable("XDG_CONFIG_HOME");
  return (folder.starts_with('/') ? folder : variable("HOME") + "/.config") + "/weft";
}

Config load_config(const std::string& file) {
  Config config;
  blaming("configuration", [&] { config = read_first_file(file); });

  // An empty variable is as good as none, except that an empty service asks for this host's own memory.
  if (::secure_getenv("WEFT_SERVICE") != nullptr) config.service.clear();
  for (const ConfigKey& key : config_keys()) {
    const std::string value = key.variable == nullptr ? "" : variable(key.variable);
    if (!value.empty()) blaming(key.variable, [&] { key.set(config, value); });
  }

  blaming("WEFT_TOKEN", [&] { set_token(config, variable("WEFT_TOKEN")); });
  if (config.token.empty() && !config.token_file.empty()) {
    blaming(fmt::format("`token_file` in {}", printable(config.file)),
            [&] { set_token(config, read_text_file(config.token_file, max_token_file_bytes)); });
  }
  return config;
}

}  // namespace weft::base
