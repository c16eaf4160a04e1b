// Lines on two axes, as SVG within HTML.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace weft::bench::sweep {

struct Line {
  struct Dot {
    double x;
    double y;
  };

  std::string label;
  std::vector<Dot> dots;
};

/// An axis is logarithmic if its values are far apart, and otherwise starts at zero.
struct Scale {
  std::string title;
  std::function<std::string(double)> text;
  bool binary = false;  ///< its ticks are powers of two
};

/// A `figure` with a legend, or nothing if no line has a dot. The page styles the classes `c0` to `c7`.
std::string plot(const std::string& caption, const Scale& x, const Scale& y, const std::vector<Line>& lines);

}  // namespace weft::bench::sweep
