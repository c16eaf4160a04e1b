// The table of what can be swept.
#pragma once

#include <span>
#include <string_view>

#include "bench/sweep/task.hpp"

namespace weft::bench::sweep {

/// The values on one axis.
struct Range {
  Axis axis;
  std::string_view name;  ///< in names of benchmarks and of columns
  std::string_view option;
  std::string_view title;
  std::string_view defaults;
  std::uint64_t least;
  std::uint64_t most;

  /// "8,4K" or "8..1M", which doubles. Throws Errc::invalid_argument, also beyond the limits.
  std::vector<std::uint64_t> parse(std::string_view list) const;
  std::string text(std::uint64_t value) const;
};

/// What a test is about.
enum class Metric { time, bandwidth, rate };

struct Test {
  std::string_view name;
  std::string_view job;
  std::string_view example;
  Metric metric;
  Cast (*cast)(const Stage&, const Point&);
  std::vector<std::string> operations;
  std::size_t usual_operations;  ///< how many of those it does unless told
  /// The rows of a table go along the first that has several values.
  std::vector<Range> ranges;
  std::optional<std::uint64_t> span{};  ///< the default, if it takes one
  std::optional<Path> only_path{};

  /// Why the operation makes no sense on that path, or nothing.
  std::string_view objection(std::string_view operation, Path path) const;
  /// The most memory that the point holds.
  double bytes_at(const Point& point) const;
};

std::span<const Test> all_tests();

}  // namespace weft::bench::sweep
