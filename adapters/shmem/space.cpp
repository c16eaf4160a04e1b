#include "adapters/shmem/space.hpp"

#include "adapters/shmem/executable.hpp"
#include "adapters/shmem/overlay.hpp"

namespace weft::shmem {
namespace {

using runtime::Region;

constexpr weft_region unopened{};

}  // namespace

Space::Space(std::shared_ptr<runtime::Runtime> runtime, int self, int pe_count)
    : runtime_(std::move(runtime)) {
  directory.self = self;
  directory.pe_count = pe_count;
  std::unique_ptr<Region> board = Region::unleased(runtime_, sizeof(Board));
  board_ = reinterpret_cast<Board*>(board->memory().base);
  add(board_segment, std::as_writable_bytes(std::span(board_, 1)), std::move(board));

  const std::vector ranges = variables_of_executable();
  if (ranges.size() > max_overlays) {
    base::fail(Errc::limit_exceeded, "the program has {} writable segments, and weft shares at most {}",
               ranges.size(), max_overlays);
  }
  for (const std::span<std::byte> pages : ranges) {
    std::unique_ptr<Region> variables = Region::unleased(runtime_, pages.size());
    overlay(pages, variables->share_own_memory());
    add(unused_segment(), pages, std::move(variables));
    shape_ += fmt::format("{} ", pages.size());
  }
}

Space::~Space() {
  for (std::size_t segment = 0; segment < max_segments; ++segment) remove(segment);
}

std::size_t Space::unused_segment() const {
  for (std::size_t segment = default_heap + 1; segment < max_segments; ++segment) {
    if (directory.segments[segment].size == 0) return segment;
  }
  base::fail(Errc::limit_exceeded, "there is no room for another symmetric heap; destroy one");
}

void Space::add(std::size_t segment, std::span<std::byte> addresses, std::unique_ptr<Region> own) {
  // A ticket makes the process listen, which a lone PE is spared.
  if (directory.pe_count > 1) {
    const std::string& ticket = own->ticket();
    Board::Ticket& published = board_->tickets[segment];
    if (ticket.size() >= published.size())
      base::fail(Errc::limit_exceeded, "a ticket has over {} bytes; use fewer rails", published.size() - 1);
    published[ticket.copy(published.data(), ticket.size())] = '\0';
  }

  const std::scoped_lock lock(mutex_);
  Holdings& holdings = holdings_[segment];
  holdings.by_pe = decltype(holdings.by_pe)(directory.pe_count);
  for (auto& region : holdings.by_pe) region = &unopened;
  holdings.by_pe[directory.self] = holdings.regions.emplace_back(std::move(own)).get();

  Segment& entry = directory.segments[segment];
  entry.regions = holdings.by_pe.data();
  entry.start = reinterpret_cast<std::uintptr_t>(addresses.data());
  entry.size = addresses.size();
}

void Space::remove(std::size_t segment) noexcept {
  const std::scoped_lock lock(mutex_);
  directory.segments[segment].size = 0;
  holdings_[segment] = {};
}

Space::Location Space::locate(const void* address, std::size_t size) {
  std::size_t offset = 0;
  const Segment* const segment = directory.find(address, offset);
  if (segment == nullptr) {
    base::fail(
        Errc::invalid_argument,
        "the address {} is not symmetric: it is neither in a symmetric heap nor a writable global or static "
        "variable of the executable",
        address);
  }
  if (size > segment->size - offset) {
    base::fail(Errc::out_of_range, "of the {} bytes at {}, only the first {} are symmetric", size, address,
               segment->size - offset);
  }
  return {static_cast<std::size_t>(segment - directory.segments.data()), offset};
}

const Region* Space::region(std::size_t segment, int pe) noexcept {
  const weft_region* const found = directory.segments[segment].regions[pe];
  return found == &unopened ? nullptr : &runtime::region_of(found);
}

const Region& Space::open(std::size_t segment, int pe, std::string_view ticket) {
  if (const Region* known = region(segment, pe)) return *known;
  const std::scoped_lock lock(mutex_);
  if (const Region* known = region(segment, pe)) return *known;

  Holdings& holdings = holdings_[segment];
  try {
    holdings.regions.push_back(Region::of_ticket(runtime_, ticket, {}));
  } catch (const Error& error) {
    base::fail(base::code_of(error), "cannot reach PE {}: {}", pe, error.what());
  }
  const Region& opened = *holdings.regions.back();
  base::log(base::LogLevel::debug, "PE {} reaches segment {} of PE {}: {}", directory.self, segment, pe,
            opened.info().path_reason);
  if (!opened.is_mapped()) has_remote_ = true;
  holdings.by_pe[pe] = &opened;
  return opened;
}

std::size_t bytes_of(std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes))
    base::fail(Errc::overflow, "{} times {} bytes overflow 64 bits", count, size);
  return bytes;
}

}  // namespace weft::shmem
