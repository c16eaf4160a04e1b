// What the commands find, and how it is printed.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/cores.hpp"
#include "bench/harness/race.hpp"

namespace weft::bench {

struct Verdict {
  std::string target;
  bool met;
};

struct RivalResult {
  std::string name;
  Timing timing;
  double ratio;  ///< its time over weft's
  std::optional<Verdict> verdict;
};

/// Where a case stands in a sweep.
struct SweepPoint {
  std::string series;
  std::string step;
};

struct CaseResult {
  std::string name;
  std::optional<SweepPoint> point;
  Timing weft;
  std::vector<RivalResult> rivals;
};

struct GaugeResult {
  std::string name;
  double value;
  std::string unit;
  std::string over;
  Verdict verdict;
};

/// Bytes, or a factor. Less is better.
struct Figure {
  std::string by;
  double value;
  std::string method;
  std::optional<double> baseline{};  ///< the bytes that were resident before the first block
};

struct RivalFigure {
  Figure figure;
  double ratio;  ///< its value over weft's
  std::optional<Verdict> verdict;
};

struct FigureResult {
  std::string name;     ///< of the case
  std::string measure;  ///< what the figures are of
  Figure weft;
  std::vector<RivalFigure> rivals{};
};

struct Comparison {
  Cores cores;
  std::uint64_t page_size;
  Schedule schedule;
  bool brief;
  double contention = 0;  ///< for the client's core
  std::vector<CaseResult> cases{};
  std::vector<GaugeResult> gauges{};
  std::vector<FigureResult> memory{};   ///< peaks, in bytes
  std::vector<FigureResult> growth{};   ///< factors, for ten times the live blocks
  std::vector<std::string> left_out{};  ///< each says what, why, and the cure

  /// Notes an objection once, and returns whether there is one.
  bool leaves_out(const std::string& objection) {
    if (!objection.empty() && std::ranges::count(left_out, objection) == 0) left_out.push_back(objection);
    return !objection.empty();
  }
};

enum class Format { text, markdown, json };

std::string render(const Comparison& comparison, Format format);
std::string render(const std::vector<GaugeResult>& gauges, Format format);

std::string to_json(const Comparison& comparison);
std::string to_json(const std::vector<GaugeResult>& gauges);

/// The processor, the kernel and the load, in words.
std::string describe_machine();

}  // namespace weft::bench
