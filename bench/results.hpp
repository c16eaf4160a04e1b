// What the commands find, and how it is printed.
#pragma once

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
};

inline constexpr double latency_percentiles[] = {0, 50, 90, 99, 99.9, 100};

struct LatencyRow {
  std::string operation;
  std::uint64_t size;
  std::size_t samples;
  std::vector<double> percentiles_ns;  ///< as in `latency_percentiles`
};

struct Latencies {
  std::string path;
  std::string carrier;
  double clock_ns;  ///< the cost of reading the clock, which every sample includes
  std::vector<LatencyRow> rows{};
};

enum class Format { text, markdown, json };

std::string render(const Comparison& comparison, Format format);
std::string render(const Latencies& latencies, Format format);
std::string render(const std::vector<GaugeResult>& gauges, Format format);

std::string to_json(const Comparison& comparison);
std::string to_json(const Latencies& latencies);
std::string to_json(const std::vector<GaugeResult>& gauges);

/// The processor, the kernel and the load, in words.
std::string describe_machine();

}  // namespace weft::bench
