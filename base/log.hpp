// Lines on stderr, never from the data path and never with a secret.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace weft::base {

enum class LogLevel { debug, info, warning, error, off };

/// For the whole process. It starts at `warning`.
void set_log_level(LogLevel level) noexcept;
bool log_enabled(LogLevel level) noexcept;
void log_line(LogLevel level, std::string_view line) noexcept;

template <class... Arguments>
void log(LogLevel level, fmt::format_string<Arguments...> line, Arguments&&... arguments) {
  if (log_enabled(level)) log_line(level, fmt::format(line, std::forward<Arguments>(arguments)...));
}

}  // namespace weft::base
