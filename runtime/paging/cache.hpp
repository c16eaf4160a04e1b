// The pages that are resident, and their transfers to and from their regions.
#pragma once

#include <weft/c/paged.h>

#include <deque>
#include <optional>

#include "runtime/paging/area.hpp"
#include "runtime/queue.hpp"

namespace weft::paging {

/// Belongs to its pager's thread, and never waits. Lists of pages ascend, and have at most `batch()`.
///
/// It keeps some room free ahead of need, so that no fault waits for a write. Pages leave in the order in
/// which they came, since the kernel tells nobody of a read.
class Cache {
 public:
  static constexpr std::uint64_t min_bytes = std::uint64_t{1} << 20;

  enum class Urgency { ahead, wanted };

  /// Throws weft::Error.
  Cache(std::shared_ptr<runtime::Runtime> runtime, std::uint64_t size_bytes);

  std::size_t capacity() const noexcept { return capacity_; }
  std::size_t batch() const noexcept { return batch_; }
  runtime::Queue& queue() noexcept { return queue_; }
  weft_paged_stats stats() const noexcept;

  /// Makes absent pages resident, at once if they have never been written. False if it has no room just now.
  bool fetch(Area& area, std::span<const Page> pages, Urgency urgency, bool to_write);
  /// Lets resident pages be written to.
  void soil(Area& area, std::span<const Page> pages);
  /// Of pages that are dirty, and not being written. False if it has no buffer just now.
  bool write_back(Area& area, std::span<const Page> pages);
  /// Has resident pages that are not pinned dropped, once they are clean.
  void evict(Area& area, Page page);
  void set_pinned(Area& area, Page page, bool pinned);
  std::size_t pinned() const noexcept { return pinned_; }

  /// Ends transfers, and makes room. If a fault is `starving` for that, memory that refuses a write is lost.
  /// False if nothing has happened.
  bool advance(bool starving);
  bool is_idle() const noexcept { return idle_.size() == transfers_.size(); }
  /// Whether it has all the room that it wants.
  bool is_settled() const noexcept { return victims_.empty() && used_ - leaving_ <= capacity_ - reserve_; }

  /// Its pages no longer count.
  void forget(Area& area);

 private:
  struct Entry {
    Area* area;
    Page page;

    friend bool operator<(const Entry& left, const Entry& right) noexcept {
      return left.area != right.area ? std::less<>()(left.area, right.area) : left.page < right.page;
    }
  };

  struct Transfer {
    std::byte* buffer = nullptr;
    Area* area = nullptr;
    std::vector<Page> pages;
    std::optional<program::Layout> layout;
    bool write = false;
    bool wanted = false;
    bool to_write = false;
  };

  void start(Transfer& transfer);
  void end_fetch(Transfer& transfer, base::Status status);
  void install(Area& area, std::span<const Page> pages, const std::byte* bytes, bool to_write);
  void list(Area& area, Page page);
  void lose(Area& area, std::string_view why);

  // eviction.cpp
  void end_write(Transfer& transfer, base::Status status, bool starving);
  void choose_victims();
  bool see_victims_off();
  void drop(Area& area, std::span<const Page> pages);

  const std::size_t capacity_;
  const std::size_t batch_;
  const std::size_t reserve_;
  std::size_t used_ = 0;  // with those that are being fetched
  std::size_t leaving_ = 0;
  std::size_t pinned_ = 0;
  std::uint64_t fetched_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t started_ = 0;

  std::deque<Entry> order_;
  std::vector<Entry> victims_;  // that are leaving, and are not being written
  Clock::time_point next_write_{};
  std::vector<Page> scratch_;

  const mapped::Mapping zeros_;
  const mapped::Mapping buffers_;
  std::array<Transfer, 16> transfers_;
  std::vector<Transfer*> idle_;
  runtime::Queue queue_;
};

}  // namespace weft::paging
