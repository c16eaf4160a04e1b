// What a sweep has found, and the forms in which it is given.
#pragma once

#include "bench/results.hpp"
#include "bench/sweep/tests.hpp"

namespace weft::bench::sweep {

/// A place, reached by one path.
struct Site {
  std::string place;
  Path path;
  std::string pool;
  std::string description;  ///< what carries the traffic, and what the memory got
};

struct Row {
  Point point;
  Finding found;
};

/// Rows that differ along one range alone.
struct Series {
  const Test* test;
  const Range* along;
  Site site;
  std::vector<Row> rows;  ///< never empty

  const std::string& operation() const { return rows.front().point.operation; }
  /// What all the rows have, as "depth 16, threads 1".
  std::string constants() const;
};

struct Report {
  std::string command;
  std::string service;  ///< whose memory it is, in words
  double clock_ns = 0;
  std::vector<Series> series;
  std::vector<std::string> left_out;  ///< each says what, and why

  /// The machine and the method, a sentence each.
  std::vector<std::string> preamble() const;
};

/// As the OSU micro-benchmarks print them.
std::string to_text(const Report& report);
std::string to_markdown(const Report& report);
/// As Google Benchmark writes it.
std::string to_json(const Report& report);
std::string to_csv(const Report& report);
/// One page that loads nothing else.
std::string to_html(const Report& report);

}  // namespace weft::bench::sweep
