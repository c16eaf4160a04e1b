// A range of a process's addresses that shows a region, and the state of each of its pages.
#pragma once

#include <memory>
#include <vector>

#include "runtime/paging/faults.hpp"
#include "runtime/region.hpp"

namespace weft::paging {

/// Counts from the start of its area.
using Page = std::uint64_t;

struct PageState {
  bool resident : 1;
  bool fetching : 1;
  bool dirty : 1;    ///< a resident page that is not dirty is write-protected
  bool writing : 1;  ///< a copy of it is on its way to the region
  bool leaving : 1;  ///< it is dropped once it is clean, unless it is written to first
  bool pinned : 1;
  bool listed : 1;  ///< for eviction, in its turn
  bool stored : 1;  ///< it has been written to the region
};
static_assert(sizeof(PageState) == 1);

/// Belongs to its pager's thread.
class Area {
 public:
  struct Terms {
    std::shared_ptr<Faults> faults;
    std::uintptr_t start;
    const runtime::Region* region;
    /// Whether the region has nothing but the `stored` pages, and no other writer.
    bool exclusive = false;
    std::vector<bool> stored{};
    base::Fd file{};  ///< of another process's range: the memfd behind it
  };

  /// Throws weft::Error.
  explicit Area(Terms terms);

  Faults& faults() const noexcept { return *terms_.faults; }
  const runtime::Region& region() const noexcept { return *terms_.region; }
  bool is_exclusive() const noexcept { return terms_.exclusive; }
  Page pages() const noexcept { return pages_; }
  std::uintptr_t address_of(Page page) const noexcept { return terms_.start + page * page_bytes(); }
  /// The last page may reach beyond the region.
  std::uint64_t bytes_of(Page first, std::size_t count) const noexcept {
    return std::min(count * page_bytes(), size_bytes_ - first * page_bytes());
  }

  PageState& operator[](Page page) const noexcept {
    return reinterpret_cast<PageState*>(states_.data())[page];
  }
  bool is_absent(Page page) const noexcept { return !(*this)[page].resident && !(*this)[page].fetching; }
  bool needs_fetching(Page page) const noexcept { return !terms_.exclusive || (*this)[page].stored; }

  /// Both are for resident pages.
  void read(Page first, std::span<std::byte> bytes) const noexcept;
  void drop(Page first, std::size_t count) const noexcept;

  /// Says why on stderr. From then on, whoever touches the range gets SIGBUS.
  void lose(std::string_view why) noexcept;
  /// The same for the pager alone.
  void abandon() noexcept { lost_ = true; }
  bool is_lost() const noexcept { return lost_; }

  // The pager's accounts.
  std::size_t transfers = 0;
  bool failing = false;            ///< the last transfer has failed, so a guess would be wasted
  base::Status failure = WEFT_OK;  ///< of the last transfer that has failed, until a call reports it

 private:
  const Terms terms_;
  const std::uint64_t size_bytes_;
  const Page pages_;
  const mapped::Mapping states_;
  const base::Fd nothing_;  // an empty file, made while that can still fail
  std::atomic<bool> lost_ = false;
};

/// Calls `visit(first, count, index)` for each run of ascending pages that follow each other and are `alike`.
template <class Visit, class Alike>
void for_each_run(std::span<const Page> pages, Visit visit, Alike alike) {
  for (std::size_t start = 0, end = 1; start < pages.size(); start = end++) {
    while (end < pages.size() && pages[end] == pages[end - 1] + 1 && alike(pages[end - 1], pages[end])) ++end;
    visit(pages[start], end - start, start);
  }
}

template <class Visit>
void for_each_run(std::span<const Page> pages, Visit visit) {
  for_each_run(pages, visit, [](Page, Page) { return true; });
}

}  // namespace weft::paging
