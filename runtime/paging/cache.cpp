#include "runtime/paging/cache.hpp"

#include "base/units.hpp"

namespace weft::paging {
namespace {

// Small enough to be in the processor's cache still when it is copied into place.
constexpr std::size_t max_batch_bytes = 256 << 10;
constexpr std::size_t max_reserve_bytes = 4 << 20;
// Fetching ahead leaves these to faults and to writes.
constexpr std::size_t spared_transfers = 6;

std::size_t capacity_of(std::uint64_t size_bytes) {
  if (size_bytes < Cache::min_bytes) {
    base::fail(Errc::invalid_argument, "a cache of {} is too small; give it {} at least",
               base::format_size(size_bytes), base::format_size(Cache::min_bytes));
  }
  return size_bytes / page_bytes();
}

}  // namespace

Cache::Cache(std::shared_ptr<runtime::Runtime> runtime, std::uint64_t size_bytes)
    : capacity_(capacity_of(size_bytes)),
      batch_(std::clamp<std::size_t>(capacity_ / 32, 1,
                                     std::max<std::size_t>(max_batch_bytes / page_bytes(), 1))),
      reserve_(std::min(capacity_ / 8, max_reserve_bytes / page_bytes())),
      zeros_(mapped::Mapping::anonymous(batch_ * page_bytes())),
      buffers_(mapped::Mapping::anonymous(std::tuple_size_v<decltype(transfers_)> * batch_ * page_bytes())),
      queue_(std::move(runtime), {.depth = std::tuple_size_v<decltype(transfers_)>}) {
  for (Transfer& transfer : transfers_) {
    transfer.buffer = buffers_.data() + idle_.size() * batch_ * page_bytes();
    idle_.push_back(&transfer);
  }
}

weft_paged_stats Cache::stats() const noexcept {
  return {.resident = used_ * page_bytes(),
          .pinned = pinned_ * page_bytes(),
          .fetched = fetched_ * page_bytes(),
          .written = written_ * page_bytes(),
          .transfers = started_};
}

bool Cache::fetch(Area& area, std::span<const Page> pages, Urgency urgency, bool to_write) {
  const bool wanted = urgency == Urgency::wanted;
  const bool remote = std::ranges::any_of(pages, [&](Page page) { return area.needs_fetching(page); });
  if (used_ + pages.size() + (wanted ? 0 : reserve_ / 4) > capacity_ ||
      (remote && idle_.size() <= (wanted ? 0 : spared_transfers)))
    return false;
  used_ += pages.size();
  scratch_.clear();
  for (const Page page : pages) {
    area[page].fetching = true;
    (area.needs_fetching(page) ? idle_.back()->pages : scratch_).push_back(page);
  }
  if (remote) {
    Transfer& transfer = *idle_.back();
    transfer.area = &area;
    transfer.write = false;
    transfer.wanted = wanted;
    transfer.to_write = to_write;
    fetched_ += transfer.pages.size();
    start(transfer);
  }
  install(area, scratch_, zeros_.data(), to_write);
  return true;
}

// It is the last of the idle ones.
void Cache::start(Transfer& transfer) {
  const Area& area = *transfer.area;
  std::vector<program::Piece> pieces;
  weft_op op{.kind = transfer.write ? WEFT_OP_PUT : WEFT_OP_GET,
             .region = &area.region(),
             .buffer = transfer.buffer,
             .tag = reinterpret_cast<std::uintptr_t>(&transfer)};
  const Page first = transfer.pages.front();
  if (transfer.pages.back() - first + 1 == transfer.pages.size()) {
    op.offset = first * page_bytes();
    op.size = area.bytes_of(first, transfer.pages.size());
  } else {
    for_each_run(transfer.pages, [&](Page page, std::size_t count, std::size_t) {
      pieces.push_back({page * page_bytes(), area.bytes_of(page, count)});
    });
    op.region_layout = &transfer.layout.emplace(pieces);
    op.size = op.region_layout->shape.size;
  }
  std::fill(transfer.buffer + op.size, transfer.buffer + transfer.pages.size() * page_bytes(), std::byte{0});
  idle_.pop_back();
  ++transfer.area->transfers;
  ++started_;
  queue_.prepare(op);
  queue_.submit();
}

bool Cache::advance(bool starving) {
  choose_victims();
  bool worked = see_victims_off();
  if (is_idle()) return worked;
  std::array<weft_completion, std::tuple_size_v<decltype(transfers_)>> room;
  for (const weft_completion& completion : std::span(room).first(queue_.reap(room, 0))) {
    Transfer& transfer = *reinterpret_cast<Transfer*>(completion.tag);
    --transfer.area->transfers;
    transfer.area->failing = completion.status != WEFT_OK;
    if (transfer.area->failing) transfer.area->failure = completion.status;
    if (!transfer.area->is_lost())
      transfer.write ? end_write(transfer, completion.status, starving)
                     : end_fetch(transfer, completion.status);
    transfer.pages.clear();
    idle_.push_back(&transfer);
    worked = true;
  }
  return worked;
}

void Cache::end_fetch(Transfer& transfer, base::Status status) {
  Area& area = *transfer.area;
  if (status == WEFT_OK) return install(area, transfer.pages, transfer.buffer, transfer.to_write);
  if (transfer.wanted)
    return lose(area, fmt::format("a page cannot be fetched: {}", weft_status_text(status)));
  // Whoever waits for one faults again, and then wants it.
  used_ -= transfer.pages.size();
  for (const Page page : transfer.pages) {
    area[page].fetching = false;
    area.faults().wake(area.address_of(page), page_bytes());
  }
}

void Cache::install(Area& area, std::span<const Page> pages, const std::byte* bytes, bool to_write) {
  bool filled = true;
  for_each_run(pages, [&](Page first, std::size_t count, std::size_t index) {
    filled &= area.faults().fill(area.address_of(first), {bytes + index * page_bytes(), count * page_bytes()},
                                 !to_write);
  });
  for (const Page page : pages) {
    PageState& state = area[page];
    state.fetching = false;
    state.resident = true;
    state.dirty = to_write;
    list(area, page);
  }
  if (!filled) lose(area, "this host has no memory left for its cache");
}

void Cache::list(Area& area, Page page) {
  if (area[page].listed) return;
  area[page].listed = true;
  order_.push_back({&area, page});
}

// A write shows that a page is in use, and gives it a new turn.
void Cache::soil(Area& area, std::span<const Page> pages) {
  for (const Page page : pages) {
    PageState& state = area[page];
    state.dirty = true;
    leaving_ -= state.leaving ? 1 : 0;
    state.leaving = false;
    list(area, page);
  }
  for_each_run(pages, [&](Page first, std::size_t count, std::size_t) {
    area.faults().protect(area.address_of(first), count * page_bytes(), false);
  });
}

void Cache::set_pinned(Area& area, Page page, bool pinned) {
  PageState& state = area[page];
  if (state.pinned == pinned) return;
  state.pinned = pinned;
  pinned ? ++pinned_ : --pinned_;
  leaving_ -= state.leaving ? 1 : 0;
  state.leaving = false;
  list(area, page);
}

void Cache::lose(Area& area, std::string_view why) {
  forget(area);
  area.lose(why);
}

void Cache::forget(Area& area) {
  const auto settle = [&](const Entry& entry) {
    if (entry.area != &area) return false;
    const PageState state = std::exchange(area[entry.page], {});
    used_ -= state.resident || state.fetching ? 1 : 0;
    leaving_ -= state.leaving ? 1 : 0;
    pinned_ -= state.pinned ? 1 : 0;
    return true;
  };
  std::erase_if(order_, settle);
  std::erase_if(victims_, settle);
  for (const Transfer& transfer : transfers_) {
    for (const Page page : transfer.pages) settle({transfer.area, page});
  }
}

}  // namespace weft::paging
