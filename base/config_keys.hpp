// The keys of weft.toml, each with its variable and its meaning.
#pragma once

#include <span>
#include <string_view>

#include "base/config.hpp"

namespace weft::base {

struct ConfigKey {
  enum class Kind {
    plain,
    /// Decides where a secret goes or who can reach memory, so a file that nobody named may not set it.
    guarded,
    /// Guarded, and a path, which counts from the folder of the file that gives it.
    guarded_path,
  };

  std::string_view table;  ///< empty at the top level
  std::string_view name;
  const char* variable;  ///< null if it has none
  Kind kind;
  /// Throws weft::Error. A key of `[[pool]]` applies to the last pool.
  void (*set)(Config& config, std::string_view value);
  bool list = false;  ///< whether an array stands for its items with commas between them
};

std::span<const ConfigKey> config_keys() noexcept;

/// Throws Errc::invalid_argument, with the rule, if a pool cannot have this name.
void check_pool_name(std::string_view name);

/// Sets the token from text as an editor or `echo` leaves it. Throws, without quoting it.
void set_token(Config& config, std::string_view text);

}  // namespace weft::base
