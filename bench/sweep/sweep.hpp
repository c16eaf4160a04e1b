// Goes through every place, path and point that is asked for.
#pragma once

#include <map>

#include "bench/sweep/report.hpp"
#include "bench/sweep/trial.hpp"

namespace weft::bench::sweep {

/// Whatever is empty has each test's default.
struct Options {
  std::vector<const Test*> tests;
  std::string places;
  /// By default one test takes the best that is open, and several take all that are.
  std::vector<Path> paths;
  std::vector<std::string> operations;
  std::map<std::string_view, std::string> lists;  ///< by the option of their range
  std::optional<std::uint64_t> span;
  std::optional<std::uint64_t> gap;
  Effort effort;
};

/// On the configured service if there is one, else on a private fabric. Bad options throw before anything
/// starts. After a later failure the report has the points that were finished.
void measure(const Options& options, Report& report);

}  // namespace weft::bench::sweep
