#include "runtime/paging/view.hpp"

#include <sys/mman.h>

#include "base/units.hpp"
#include "base/userfault.hpp"

namespace weft::paging {

View::View(const runtime::Region& region, const weft_paged_options& options)
    : bounds_(region.memory().bounds),
      pager_(region.shared_runtime(), options.cache_size),
      addresses_(mapped::Mapping::reserved(base::round_up(bounds_.size, page_bytes()))) {
  if (region.ended()) base::fail(Errc::lease_ended, "the lease has ended");
  base::Fd fd = base::open_userfault(true);
  serves_kernel_ = static_cast<bool>(fd);
  if (!fd) fd = base::open_userfault(false);
  if (!fd)
    base::fail(Errc::unsupported,
               "a paged view needs userfaultfd, which the kernel lacks or a seccomp filter forbids");

  // A child would find zeros wherever a page is not resident.
  const std::span range = addresses_.bytes();
  if (::madvise(range.data(), range.size(), MADV_DONTFORK) != 0)
    base::fail_system("keep a view from children");
  ::madvise(range.data(), range.size(), MADV_NOHUGEPAGE);
  area_ = &pager_.add({.faults = std::make_shared<Faults>(std::move(fd), false),
                       .start = reinterpret_cast<std::uintptr_t>(range.data()),
                       .region = &region,
                       .exclusive = (options.flags & WEFT_BLANK) != 0});
  if (::mprotect(range.data(), range.size(), PROT_READ | (bounds_.writable ? PROT_WRITE : 0)) != 0)
    base::fail_system("map a view");
}

View::~View() {
  try {
    if (!area_->is_lost()) pager_.flush(*area_, {0, area_->pages()});
  } catch (const std::exception& error) {
    base::log(base::LogLevel::error, "a paged view is closed with its changes unsaved: {}", error.what());
  }
  pager_.remove(*area_);
}

void View::check_process() const {
  if (birth_.inherited())
    base::fail(Errc::forked, "the view belongs to the parent process; open another after the fork");
}

void View::hint(weft_hint what, std::uint64_t offset, std::uint64_t size) {
  check_process();
  if (bounds_.check(offset, size, false) != WEFT_OK)
    base::fail(Errc::out_of_range, "{} bytes at {} end outside the view, which has {}", size, offset,
               bounds_.size);
  const Page first = offset / page_bytes();
  const Pager::Range range{first, size == 0 ? first : (offset + size - 1) / page_bytes() + 1};
  switch (what) {
    case WEFT_HINT_PREFETCH: return pager_.prefetch(*area_, range);
    case WEFT_HINT_EVICT: return pager_.evict(*area_, range);
    case WEFT_HINT_PIN: return pager_.pin(*area_, range);
    case WEFT_HINT_UNPIN: return pager_.unpin(*area_, range);
    case WEFT_HINT_FLUSH: return pager_.flush(*area_, range);
  }
  base::fail(Errc::invalid_argument, "{} is not a weft_hint", static_cast<unsigned>(what));
}

weft_paged_stats View::stats() {
  check_process();
  weft_paged_stats stats = pager_.stats();
  stats.size = bounds_.size;
  stats.serves_kernel = serves_kernel_ ? 1 : 0;
  return stats;
}

}  // namespace weft::paging
