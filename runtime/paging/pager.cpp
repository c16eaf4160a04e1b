#include "runtime/paging/pager.hpp"

#include <sys/epoll.h>

#include "base/units.hpp"

namespace weft::paging {
namespace {

using namespace std::chrono_literals;

// More would have left the processor's cache by the time that they are copied into place.
constexpr std::size_t batches_ahead = 4;

std::pair<std::uintptr_t, std::uintptr_t> key_of(const Faults& faults, std::uintptr_t address) noexcept {
  return {reinterpret_cast<std::uintptr_t>(&faults), address};
}

// Of a stream's next batch, those that are in the area and `chosen`. Returns how many strides that is.
template <class Chosen>
std::size_t next_batch(const Area& area, const Stream& stream, std::size_t batch, std::vector<Page>& pages,
                       Chosen chosen) {
  pages.clear();
  const std::size_t count = std::min(batch, stream.window);
  if (stream.lead() + count > stream.window || static_cast<Page>(stream.next) >= area.pages()) return 0;
  for (std::size_t step = 0; step < count; ++step) {
    const auto page = static_cast<Page>(stream.next + static_cast<std::int64_t>(step) * stream.stride);
    if (page < area.pages() && chosen(page)) pages.push_back(page);
  }
  if (stream.stride < 0) std::reverse(pages.begin(), pages.end());
  return count;
}

}  // namespace

Pager::Pager(std::shared_ptr<runtime::Runtime> runtime, std::uint64_t cache_bytes)
    : cache_(std::move(runtime), cache_bytes),
      fetches_(std::min(batches_ahead * cache_.batch(), cache_.capacity() / 8)),
      writes_(cache_.batch()),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      patience_(2ms) {
  epoll_event event{.events = EPOLLIN};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, thread_.bell().fd(), &event) != 0)
    base::fail_system("make an epoll set");
  thread_.start("weft-pager", [this] { run(); });
}

Area& Pager::add(Area::Terms terms) {
  return *errands_.ask([&] {
    Faults& faults = *terms.faults;
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &faults}};
    const auto key =
        key_of(faults, terms.start + base::round_up(terms.region->memory().bounds.size, page_bytes()));
    const auto [entry, added] = areas_.try_emplace(key, std::move(terms));
    if (!added) base::fail(Errc::invalid_argument, "the addresses are in use");
    if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, faults.fd(), &event) != 0 && errno != EEXIST) {
      const int number = errno;
      areas_.erase(entry);
      base::fail_system("watch a userfaultfd", number);
    }
    return &entry->second;
  });
}

void Pager::remove(Area& area) noexcept {
  errands_.ask([&] {
    cache_.forget(area);
    area.abandon();
    std::erase_if(waiting_, [&](const Waiting& fault) { return fault.area == &area; });
    while (area.transfers != 0) step();
    fetches_.forget(&area);
    writes_.forget(&area);
    const auto gone = areas_.extract(key_of(area.faults(), area.address_of(area.pages())));
    const auto other = areas_.lower_bound(key_of(area.faults(), 0));
    if (other == areas_.end() || &other->second.faults() != &area.faults())
      ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, area.faults().fd(), nullptr);
  });
}

weft_paged_stats Pager::stats() {
  return errands_.ask([this] {
    weft_paged_stats stats = cache_.stats();
    stats.faults = faults_;
    return stats;
  });
}

void Pager::run() noexcept {
  while (!thread_.stopping()) {
    step();
    while (std::exchange(rung_, false)) {
      in_errand_ = true;
      errands_.run();
      in_errand_ = false;
    }
  }
}

void Pager::step() {
  bool worked = cache_.advance(!waiting_.empty());
  while (takes_faults_ && !waiting_.empty() && serve(waiting_.front())) {
    waiting_.pop_front();
    worked = true;
  }
  if (worked) patience_.renew();
  const bool settled = cache_.is_idle() && cache_.is_settled() && waiting_.empty();
  if (take_faults(settled && !in_errand_                                      ? -1
                  : worked || settled || patience_.keep_polling(Clock::now()) ? 0
                                                                              : 1))
    patience_.renew();
}

bool Pager::take_faults(int timeout_ms) {
  if (!takes_faults_) return ::poll(nullptr, 0, timeout_ms), false;
  std::array<epoll_event, 8> events;
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const auto* const source = static_cast<const Faults*>(event.data.ptr);
    if (source == nullptr) {
      thread_.bell().clear();
      rung_ = true;
      continue;
    }
    std::array<Fault, Faults::most_at_once> faults;
    for (const Fault& fault : std::span(faults).first(source->take(faults))) {
      const auto found = areas_.upper_bound(key_of(*source, fault.address));
      if (found == areas_.end() || &found->second.faults() != source ||
          fault.address < found->second.address_of(0))
        continue;
      Area& area = found->second;
      if (!area.is_lost()) take(area, (fault.address - area.address_of(0)) / page_bytes(), fault);
    }
  }
  return count > 0;
}

// Only where nobody else writes may a page be taken for dirty on a guess.
void Pager::take(Area& area, Page page, const Fault& fault) {
  ++faults_;
  const auto signed_page = static_cast<std::int64_t>(page);
  if (fault.present) {
    if (Stream* const stream = area.is_exclusive() ? writes_.follow(&area, signed_page) : nullptr)
      soil_ahead(area, *stream);
  } else if (Stream* const stream = fetches_.follow(&area, signed_page); stream != nullptr && !area.failing) {
    fetch_ahead(area, *stream, fault.write && area.is_exclusive());
  }
  if (const Waiting waiting{&area, page, fault.write}; !serve(waiting)) waiting_.push_back(waiting);
}

// False if it has to wait for room.
bool Pager::serve(const Waiting& fault) {
  const auto& [area, page, write] = fault;
  const PageState state = (*area)[page];
  if (area->is_lost() || state.fetching) return true;
  if (!state.resident) return cache_.fetch(*area, {&page, 1}, Cache::Urgency::wanted, write);
  write ? cache_.soil(*area, {&page, 1}) : area->faults().wake(area->address_of(page), page_bytes());
  return true;
}

void Pager::fetch_ahead(Area& area, Stream& stream, bool to_write) {
  while (const std::size_t count = next_batch(area, stream, cache_.batch(), pages_,
                                              [&](Page page) { return area.is_absent(page); })) {
    if (!cache_.fetch(area, pages_, Cache::Urgency::ahead, to_write) || area.is_lost()) return;
    stream.next += static_cast<std::int64_t>(count) * stream.stride;
  }
}

void Pager::soil_ahead(Area& area, Stream& stream) {
  const std::size_t count = next_batch(area, stream, cache_.batch(), pages_,
                                       [&](Page page) { return area[page].resident && !area[page].dirty; });
  cache_.soil(area, pages_);
  stream.next += static_cast<std::int64_t>(count) * stream.stride;
}

}  // namespace weft::paging
