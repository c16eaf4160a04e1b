// What weft is expected to reach against a rival.
#pragma once

#include <fmt/core.h>

#include <functional>

#include "bench/results.hpp"

namespace weft::bench {

/// How weft's figure must compare with a rival's. Less is better in both.
struct Target {
  std::string text;
  std::function<bool(double weft, double rival)> met;
};

inline Target ratio(double least) {
  return {fmt::format("{}x", least), [=](double weft, double rival) { return rival >= least * weft; }};
}
inline Target within_times(double most) {
  return {fmt::format("within {}x", most), [=](double weft, double rival) { return weft <= most * rival; }};
}
inline Target within_ns(double most) {
  return {fmt::format("within {} ns", most), [=](double weft, double rival) { return weft <= rival + most; }};
}

inline std::optional<Verdict> judge(const std::optional<Target>& target, double weft, double rival) {
  if (!target) return std::nullopt;
  return Verdict{target->text, target->met(weft, rival)};
}

/// A rival's result in a race with weft.
inline RivalResult judge(const std::string& name, const std::optional<Target>& target, const Timing& weft,
                         const Timing& rival) {
  const double paired = paired_ratio(weft, rival);
  return {name, rival, paired, judge(target, weft.median_ns, paired * weft.median_ns)};
}

}  // namespace weft::bench
