#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace weft::bench {

/// Figures in rising order. There is at least one.
class Distribution {
 public:
  explicit Distribution(std::vector<double> figures) : figures_(std::move(figures)) {
    std::sort(figures_.begin(), figures_.end());
  }

  /// The least figure that `percent` of all do not exceed.
  double percentile(double percent) const {
    // In whole millionths, because 99.9 has no exact binary form and would round a rank up.
    constexpr std::size_t whole = 1'000'000;
    const auto share = static_cast<std::size_t>(std::llround(percent * whole / 100));
    return figures_[std::max<std::size_t>((share * figures_.size() + whole - 1) / whole, 1) - 1];
  }
  double median() const { return percentile(50); }
  /// The range, as a share of the median.
  double spread() const { return (figures_.back() - figures_.front()) / median(); }
  std::size_t size() const { return figures_.size(); }

 private:
  std::vector<double> figures_;
};

}  // namespace weft::bench
