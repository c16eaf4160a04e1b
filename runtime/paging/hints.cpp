// What a pager does on request. It goes on serving faults meanwhile.
#include "base/units.hpp"
#include "runtime/paging/pager.hpp"

namespace weft::paging {

template <class Done>
void Pager::step_until(const Area& area, Done done) {
  while (!area.is_lost() && area.failure == WEFT_OK && !done()) step();
}

// `start` takes a list of the chosen pages, or is false and gets it again, as it then is.
template <class Chosen, class Start>
void Pager::in_batches(Area& area, Range range, Chosen chosen, Start start) {
  std::vector<Page> pages;
  step_until(area, [&] {
    pages.clear();
    Page end = range.first;
    for (; end < range.end && pages.size() < cache_.batch(); ++end) {
      if (chosen(end)) pages.push_back(end);
    }
    range.first = pages.empty() || start(pages) ? end : pages.front();
    return range.first == range.end;
  });
}

void Pager::report_failure(Area& area, std::string_view action) {
  const base::Status status = std::exchange(area.failure, WEFT_OK);
  if (status != WEFT_OK)
    base::fail(static_cast<Errc>(status), "cannot {}: {}", action, weft_status_text(status));
  if (area.is_lost()) base::fail(Errc::peer_lost, "cannot {}: the far memory is lost", action);
}

// More would push out what it has just brought.
void Pager::prefetch(Area& area, Range range) {
  range.end = std::min(range.end, range.first + cache_.capacity() / 2);
  errands_.post([this, &area, range] {
    area.failure = WEFT_OK;
    in_batches(
        area, range, [&](Page page) { return area.is_absent(page); },
        [&](std::span<const Page> pages) { return cache_.fetch(area, pages, Cache::Urgency::ahead, false); });
  });
}

void Pager::write_back(Area& area, Range range) {
  // Two writes of one page must not overtake each other, and each page gets one turn however often it is
  // written to.
  const auto is_writing = [&](Page page) { return area[page].writing; };
  const auto await_writes = [&](Range part) {
    step_until(area, [&] {
      while (part.first != part.end && !is_writing(part.first)) ++part.first;
      return part.first == part.end;
    });
  };
  area.failure = WEFT_OK;
  in_batches(
      area, range, [&](Page page) { return area[page].dirty; },
      [&](std::span<const Page> pages) {
        return std::ranges::none_of(pages, is_writing) && cache_.write_back(area, pages);
      });
  await_writes(range);
  report_failure(area, "write pages back");
}

void Pager::flush(Area& area, Range range) {
  errands_.ask([&] {
    write_back(area, range);
    const program::Bounds& bounds = area.region().memory().bounds;
    if (!bounds.writable || !(bounds.persistent || bounds.block) || range.first == range.end) return;
    area.failure = cache_.queue().execute({.kind = WEFT_OP_PERSIST,
                                           .region = &area.region(),
                                           .offset = range.first * page_bytes(),
                                           .size = area.bytes_of(range.first, range.end - range.first)});
    report_failure(area, "persist the pages");
  });
}

void Pager::evict(Area& area, Range range) {
  errands_.ask([&] {
    write_back(area, range);
    for (Page page = range.first; page < range.end; ++page) {
      if (!area[page].dirty) cache_.evict(area, page);
    }
    cache_.advance(false);
  });
}

void Pager::pin(Area& area, Range range) {
  errands_.ask([&] {
    std::size_t wanted = cache_.pinned();
    for (Page page = range.first; page < range.end; ++page) wanted += area[page].pinned ? 0 : 1;
    if (wanted > cache_.capacity() / 2) {
      base::fail(
          Errc::limit_exceeded,
          "cannot have {} pinned: the limit is half of the cache, {}; unpin some, or use a larger cache",
          base::format_size(wanted * page_bytes()), base::format_size(cache_.capacity() / 2 * page_bytes()));
    }
    area.failure = WEFT_OK;
    const bool writable = area.region().memory().bounds.writable;
    std::vector<Page> absent;
    in_batches(
        area, range, [&](Page page) { return !area[page].pinned; },
        [&](std::span<const Page> pages) {
          absent.clear();
          for (const Page page : pages) {
            if (area.is_absent(page)) absent.push_back(page);
            if (!area[page].resident) continue;
            cache_.set_pinned(area, page, true);
            if (writable) cache_.soil(area, {&page, 1});
          }
          cache_.fetch(area, absent, Cache::Urgency::ahead, false);
          return false;
        });
    report_failure(area, "fetch the pages to pin");
  });
}

void Pager::unpin(Area& area, Range range) {
  errands_.ask([&] {
    for (Page page = range.first; page < range.end; ++page) cache_.set_pinned(area, page, false);
  });
}

// Once a dirty page is protected, a write to it waits until this is over.
void Pager::duplicate(std::span<Duplicate> duplicates) {
  errands_.ask([&] {
    takes_faults_ = false;
    try {
      while (!cache_.is_idle()) step();
      for (const Duplicate& each : duplicates) write_back(*each.area, {0, each.area->pages()});
      for (Duplicate& each : duplicates) copy_stored(each);
    } catch (...) {
      takes_faults_ = true;
      throw;
    }
    takes_faults_ = true;
  });
}

void Pager::copy_stored(Duplicate& duplicate) {
  constexpr std::size_t piece_bytes = 1 << 20;
  const Area& area = *duplicate.area;
  std::vector<std::byte> buffer(std::max(piece_bytes, page_bytes()));
  duplicate.stored.resize(area.pages());
  for (Page first = 0; first < area.pages();) {
    std::size_t count = 0;
    for (; first + count < area.pages() && area[first + count].stored && count * page_bytes() < buffer.size();
         ++count)
      duplicate.stored[first + count] = true;
    const auto move = [&](const runtime::Region& region, weft_op_kind kind) {
      const base::Status status = cache_.queue().transfer(&region, first * page_bytes(), buffer.data(),
                                                          area.bytes_of(first, count), kind);
      if (status != WEFT_OK)
        base::fail(static_cast<Errc>(status), "cannot copy far memory: {}", weft_status_text(status));
    };
    if (count != 0) move(area.region(), WEFT_OP_GET), move(*duplicate.region, WEFT_OP_PUT);
    first += std::max<std::size_t>(count, 1);
  }
}

}  // namespace weft::paging
