// How pages leave a cache.
#include "base/zeros.hpp"
#include "runtime/paging/cache.hpp"

namespace weft::paging {
namespace {

using namespace std::chrono_literals;

// A server that has refused a write may yet come back.
constexpr auto retry_pause = 100ms;
// Writes leave these to faults.
constexpr std::size_t spared_transfers = 2;

}  // namespace

void Cache::evict(Area& area, Page page) {
  PageState& state = area[page];
  if (!state.resident || state.pinned || state.leaving) return;
  state.leaving = true;
  ++leaving_;
  if (!state.writing) victims_.push_back({&area, page});
}

// A clean page goes when it is due, which is while a fetch is on its way. A dirty one takes a batch along.
void Cache::choose_victims() {
  std::size_t more = 0;
  bool batched = false;
  for (std::size_t left = order_.size(); left != 0 && (more != 0 || used_ - leaving_ > capacity_ - reserve_);
       --left) {
    const auto [area, page] = order_.front();
    order_.pop_front();
    PageState& state = (*area)[page];
    state.listed = false;
    more -= more != 0 ? 1 : 0;
    if (state.pinned) {
      list(*area, page);
      continue;
    }
    if (state.dirty && !std::exchange(batched, true)) more = batch_ - 1;
    evict(*area, page);
  }
}

bool Cache::see_victims_off() {
  if (victims_.empty()) return false;
  const std::size_t before = victims_.size();
  std::sort(victims_.begin(), victims_.end());
  const bool may_write = next_write_ == Clock::time_point() || Clock::now() >= next_write_;
  std::vector<Entry> waiting;
  std::vector<Page> clean, dirty;
  for (auto next = victims_.begin(); next != victims_.end(); clean.clear(), dirty.clear()) {
    Area& area = *next->area;
    for (; next != victims_.end() && next->area == &area && dirty.size() < batch_; ++next) {
      const PageState state = area[next->page];
      const bool again = next != victims_.begin() && !(next[-1] < *next);
      if (state.leaving && !state.writing && !again) (state.dirty ? dirty : clean).push_back(next->page);
    }
    drop(area, clean);
    if (dirty.empty() || (may_write && idle_.size() > spared_transfers && write_back(area, dirty))) continue;
    for (const Page page : dirty) waiting.push_back({&area, page});
  }
  victims_ = std::move(waiting);
  return victims_.size() < before;
}

void Cache::drop(Area& area, std::span<const Page> pages) {
  for_each_run(pages, [&](Page first, std::size_t count, std::size_t) { area.drop(first, count); });
  for (const Page page : pages) area[page].resident = area[page].leaving = false;
  used_ -= pages.size();
  leaving_ -= pages.size();
}

bool Cache::write_back(Area& area, std::span<const Page> pages) {
  if (idle_.empty()) return false;
  Transfer& transfer = *idle_.back();
  const auto alike = [&](Page left, Page right) { return area[left].pinned == area[right].pinned; };
  for_each_run(
      pages,
      [&](Page first, std::size_t count, std::size_t index) {
        if (!area[first].pinned) area.faults().protect(area.address_of(first), count * page_bytes(), true);
        area.read(first, {transfer.buffer + index * page_bytes(), count * page_bytes()});
      },
      alike);

  // A page may have been made writable on a guess, and be as blank as it was.
  scratch_.clear();
  for (const std::byte* bytes = transfer.buffer; const Page page : pages) {
    PageState& state = area[page];
    state.dirty = state.pinned;
    if (area.needs_fetching(page) || !base::is_zeros({bytes, page_bytes()})) {
      std::byte* const place = transfer.buffer + transfer.pages.size() * page_bytes();
      if (place != bytes) std::memcpy(place, bytes, page_bytes());
      transfer.pages.push_back(page);
      state.writing = state.stored = true;
    } else if (state.leaving) {
      scratch_.push_back(page);
    }
    bytes += page_bytes();
  }
  drop(area, scratch_);
  if (transfer.pages.empty()) return true;
  transfer.area = &area;
  transfer.write = true;
  written_ += transfer.pages.size();
  start(transfer);
  return true;
}

void Cache::end_write(Transfer& transfer, base::Status status, bool starving) {
  Area& area = *transfer.area;
  const bool hopeless = status == WEFT_ERROR_LEASE_ENDED || (starving && used_ == capacity_);
  if (status != WEFT_OK && hopeless)
    return lose(area, fmt::format("pages cannot be written back: {}", weft_status_text(status)));
  next_write_ = status == WEFT_OK ? Clock::time_point() : Clock::now() + retry_pause;
  for (const Page page : transfer.pages) {
    PageState& state = area[page];
    state.writing = false;
    if (status != WEFT_OK) state.dirty = true;
    if (state.leaving) victims_.push_back({&area, page});
  }
}

}  // namespace weft::paging
