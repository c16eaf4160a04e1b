// Which of the pools that would do is the best.
#pragma once

#include <array>

#include "control/service/composer.hpp"

namespace weft::control {

class Policy {
 public:
  /// Compared in order, and lower is better.
  using Cost = std::array<std::uint64_t, 6>;

  static const Policy& of(base::PoolPolicy name) noexcept;

  /// The pool is reachable, of the right kind, and has room. Health is weighed before this.
  virtual Cost cost(const Pool& pool, const Demand& demand) const noexcept = 0;

 protected:
  ~Policy() = default;
};

}  // namespace weft::control
