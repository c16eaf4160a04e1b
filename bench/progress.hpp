// One line on a terminal that says how far a long run has come.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

namespace weft::bench {

class Progress {
 public:
  explicit Progress(std::size_t steps) : steps_(steps) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (shown_) std::fputs(erase_line, stderr);
  }

  void begin(std::string_view step) {
    if (shown_) fmt::print(stderr, "{}[{}/{}] {}", erase_line, ++begun_, steps_, step);
  }

 private:
  static constexpr const char* erase_line = "\r\033[K";

  bool shown_ = isatty(STDERR_FILENO) == 1;
  std::size_t steps_;
  std::size_t begun_ = 0;
};

}  // namespace weft::bench
