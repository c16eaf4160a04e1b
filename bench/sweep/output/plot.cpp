#include "bench/sweep/output/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/sweep/output/markup.hpp"

namespace weft::bench::sweep {
namespace {

constexpr double width = 520;
constexpr double height = 310;
constexpr double left = 92;
constexpr double right = width - 30;
constexpr double top = 12;
constexpr double bottom = height - 46;
constexpr double most_ticks = 6;
constexpr std::size_t colours = 8;

/// Ticks that enclose the values, and where a value falls between the first and the last.
class Ruler {
 public:
  Ruler(const std::vector<double>& values, bool binary) {
    const auto [low, high] = std::ranges::minmax(values);
    logarithmic_ = low > 0 && (binary || high / low > 20);
    if (logarithmic_) {
      tick_powers(low, high, binary ? 2 : 10);
    } else {
      tick_evenly(high > 0 ? high : 1);
    }
  }

  const std::vector<double>& ticks() const { return ticks_; }
  double share(double value) const {
    return (warped(value) - warped(first_)) / (warped(last_) - warped(first_));
  }

 private:
  double warped(double value) const { return logarithmic_ ? std::log(value) : value; }

  void tick_powers(double low, double high, double base) {
    // The margin keeps a power that is computed a little off from adding a tick.
    const auto first = static_cast<int>(std::floor(std::log(low) / std::log(base) + 1e-9));
    const int last = std::max(static_cast<int>(std::ceil(std::log(high) / std::log(base) - 1e-9)), first + 1);
    const auto step = static_cast<int>(std::ceil((last - first) / most_ticks));
    for (int power = first; power <= last; power += step) ticks_.push_back(std::pow(base, power));
    first_ = std::pow(base, first);
    last_ = std::pow(base, last);
  }

  void tick_evenly(double high) {
    double step = std::pow(10, std::floor(std::log10(high / most_ticks)));
    for (const double factor : {2.0, 2.5, 2.0}) {
      if (high / step > most_ticks - 1) step *= factor;
    }
    for (int count = 0; ticks_.empty() || ticks_.back() < high; ++count) ticks_.push_back(count * step);
    last_ = ticks_.back();
  }

  bool logarithmic_;
  double first_ = 0;
  double last_ = 0;
  std::vector<double> ticks_;
};

std::string label(double x, double y, const char* anchor, const std::string& text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     escaped(text));
}

}  // namespace

std::string plot(const std::string& caption, const Scale& x, const Scale& y, const std::vector<Line>& lines) {
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Line& line : lines) {
    for (const Line::Dot& dot : line.dots) {
      xs.push_back(dot.x);
      ys.push_back(dot.y);
    }
  }
  if (xs.empty()) return "";
  const Ruler across(xs, x.binary);
  const Ruler up(ys, y.binary);
  const auto at_x = [&](double value) { return std::lerp(left, right, across.share(value)); };
  const auto at_y = [&](double value) { return std::lerp(bottom, top, up.share(value)); };

  std::string svg;
  for (const double tick : across.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{:.1f} {}V{}"/>)", at_x(tick), top, bottom) +
           label(at_x(tick), bottom + 17, "middle", x.text(tick));
  }
  for (const double tick : up.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", left, at_y(tick), right) +
           label(left - 7, at_y(tick) + 4, "end", y.text(tick));
  }
  svg += label((left + right) / 2, height - 6, "middle", x.title);
  svg += fmt::format(R"svg(<g transform="rotate(-90)">{}</g>)svg",
                     label(-(top + bottom) / 2, 12, "middle", y.title));

  std::string legend;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const Line& line = lines[index];
    if (line.dots.empty()) continue;
    std::string corners;
    std::string dots;
    for (const Line::Dot& dot : line.dots) {
      corners += fmt::format("{:.1f},{:.1f} ", at_x(dot.x), at_y(dot.y));
      dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{}</title></circle>)", at_x(dot.x),
                          at_y(dot.y), escaped(fmt::format("{} at {}", y.text(dot.y), x.text(dot.x))));
    }
    const std::string style =
        fmt::format("c{}{}", index % colours, index / colours % 2 == 0 ? "" : " dashed");
    svg += fmt::format(R"(<g class="{}"><polyline points="{}"/>{}</g>)", style, corners, dots);
    legend += fmt::format(R"(<li><i class="{}"></i>{}</li>)", style, escaped(line.label));
  }
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 {1} {2}" role="img" aria-label="{0}">{3}</svg>)"
      "<ul>{4}</ul></figure>\n",
      escaped(caption), width, height, svg, legend);
}

}  // namespace weft::bench::sweep
