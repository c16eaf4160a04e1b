#include "runtime/paging/streams.hpp"

#include <algorithm>
#include <cstdlib>

namespace weft::paging {
namespace {

// Chance makes a few streams too, and those should cost little.
constexpr std::size_t first_window = 4;
constexpr std::size_t growth = 4;

}  // namespace

Stream* Streams::follow(const void* area, std::int64_t page) noexcept {
  for (Stream& stream : streams_) {
    if (stream.area != area || (page - stream.last) % stream.stride != 0) continue;
    const std::int64_t steps = (page - stream.last) / stream.stride;
    if (steps < 0 || static_cast<std::size_t>(steps) > std::max<std::size_t>(stream.lead(), 1)) continue;
    if (static_cast<std::size_t>(steps) > stream.lead()) stream.next = page;
    if (steps != 0) stream.window = std::min(stream.window * growth, max_window_);
    stream.last = page;
    stream.used = ++clock_;
    return &stream;
  }
  const std::int64_t stride = stride_to(area, page);
  if (stride == 0) {
    strays_[next_stray_++ % strays_.size()] = {area, page};
    return nullptr;
  }
  Stream& oldest = *std::ranges::min_element(streams_, {}, &Stream::used);
  return &(oldest = {area, stride, page, page, std::min(first_window, max_window_), ++clock_});
}

// The shortest, or 0.
std::int64_t Streams::stride_to(const void* area, std::int64_t page) const noexcept {
  std::int64_t best = 0;
  for (const Stray& second : strays_) {
    const std::int64_t stride = page - second.page;
    if (second.area != area || stride == 0 || (best != 0 && std::abs(stride) >= std::abs(best))) continue;
    const auto is_first = [&](const Stray& first) {
      return first.page == second.page - stride && first.area == area;
    };
    if (std::ranges::any_of(strays_, is_first)) best = stride;
  }
  return best;
}

void Streams::forget(const void* area) noexcept {
  for (Stream& stream : streams_) {
    if (stream.area == area) stream = {};
  }
  for (Stray& stray : strays_) {
    if (stray.area == area) stray = {};
  }
}

}  // namespace weft::paging
