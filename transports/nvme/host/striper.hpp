// One queue's way to a block region that lies across several targets.
#pragma once

#include <deque>

#include "base/striping.hpp"
#include "transports/nvme/host/driver.hpp"

namespace weft::nvme {

/// In the order of base::Striping.
using Stripes = std::vector<std::shared_ptr<Controller>>;

/// It cuts each task into pieces for the stripes' drivers. Its calls are those of a Driver.
class Striper {
 public:
  Striper(std::shared_ptr<const Stripes> stripes, const program::Bounds& bounds, link::Context& context);
  Striper(const Striper&) = delete;
  Striper& operator=(const Striper&) = delete;

  const Stripes& stripes() const noexcept { return *stripes_; }
  std::deque<Driver>& drivers() noexcept { return drivers_; }

  void start(program::Task& task) noexcept;
  void flush() noexcept;
  bool poll() noexcept;
  void abandon() noexcept;

 private:
  static constexpr std::size_t max_pieces = 256;

  void review(program::Task& task) noexcept;
  void cut_backlog() noexcept;
  void cut_transfer(program::Task& task) noexcept;
  void cut_range(program::Task& task) noexcept;
  program::Task& piece_of(program::Task& task, weft_op_kind kind) noexcept;
  void collect() noexcept;

  const std::shared_ptr<const Stripes> stripes_;
  const base::Striping striping_;
  const program::Bounds bounds_;
  link::Context& context_;
  program::TaskList backlog_;
  program::TaskList ended_pieces_;
  std::deque<Driver> drivers_;
  link::Stack<program::Task, max_pieces> idle_;
  std::array<program::Task, max_pieces> pieces_;
};

}  // namespace weft::nvme
