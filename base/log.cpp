#include "base/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>

#include "base/text.hpp"

namespace weft::base {
namespace {

std::atomic<LogLevel> threshold = LogLevel::warning;

}  // namespace

void set_log_level(LogLevel level) noexcept { threshold = level; }

bool log_enabled(LogLevel level) noexcept { return level != LogLevel::off && level >= threshold; }

void log_line(LogLevel level, std::string_view line) noexcept {
  if (!log_enabled(level)) return;
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  const int saved_errno = errno;
  try {
    // A sink for each line: there is then no lock for a fork to strand, nothing for a thread to outlive at
    // exit, and the application's own spdlog registry stays untouched. stdio keeps each line whole.
    spdlog::sinks::stderr_sink_st sink;
    sink.set_pattern("%Y-%m-%d %T.%e weft[%P] %l: %v");
    const std::string shown = printable(line);
    sink.log(spdlog::details::log_msg("weft", levels.at(static_cast<std::size_t>(level)), shown));
  } catch (const std::exception&) {
    std::fputs("weft: a log line was lost\n", stderr);
  }
  errno = saved_errno;
}

}  // namespace weft::base
