// One queue's links to one server: which of them takes a task, and what becomes of a failed one's.
#pragma once

#include <vector>

#include "transports/link/link.hpp"

namespace weft::link {

/// Belongs to its queue's thread, and never waits.
class Rails {
 public:
  /// Less is not worth a second link's round trip.
  static constexpr std::uint64_t min_stripe_bytes = std::uint64_t{256} << 10;

  /// For the regions that are held as this one is. The calling thread's place decides which rail it prefers.
  Rails(const tether::Attachments& attachments, const Opener& opener, Context& context);

  bool reaches(const tether::Attachments& attachments) const noexcept { return attachments.way() == way_; }
  /// Whether its server is gone and nothing waits for it.
  bool is_obsolete() const noexcept;

  Link& first() const noexcept { return *rails_.front().link; }
  template <class Visit>
  void each_link(Visit visit) const noexcept {
    for (const Rail& rail : rails_) visit(*rail.link);
  }

  /// As a link's. Finished tasks come to the context's list.
  void start(program::Task& task) noexcept;
  void flush() noexcept;
  bool poll() noexcept;
  void abandon() noexcept;

 private:
  static constexpr std::size_t max_stripes = 64;

  struct Rail {
    std::unique_ptr<Link> link;
    bool suspect = false;  ///< from a failure until its server has answered a probe
    std::shared_ptr<tether::Call> probe{};
    Clock::time_point next_probe{};
    Clock::duration pause{};
  };

  bool is_fit(std::size_t rail, const program::Task& task) noexcept;
  void give(program::Task& task, std::size_t rail) noexcept;
  bool stripe(program::Task& task) noexcept;
  bool place(program::Task& task) noexcept;
  void recover(std::size_t rail) noexcept;
  void suspect(std::size_t rail, const Wreck& wreck) noexcept;
  void gather() noexcept;

  const tether::Attachments::Way way_;
  std::vector<Rail> rails_;
  Context& context_;
  std::vector<std::size_t> preference_;
  program::TaskList finished_;  // by several links, with stripes among them
  std::vector<program::Task> stripes_;
  Stack<program::Task, max_stripes> idle_stripes_;
};

}  // namespace weft::link
