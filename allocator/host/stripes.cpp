#include "allocator/host/stripes.hpp"

#include <algorithm>
#include <atomic>

namespace weft::allocator {
namespace {

/// An eighth of the default vm.max_map_count.
constexpr std::size_t allowance = 8192;
constexpr std::size_t most_in_an_extent = 512;
/// Beyond the allowance, a stripe for each of these.
constexpr std::size_t coarse_bytes = std::size_t{256} << 20;

constinit std::atomic<std::size_t> claimed = 0;

constexpr std::size_t parts(std::size_t whole, std::size_t part) { return (whole + part - 1) / part; }

}  // namespace

const Share& next_turn(std::span<Share> shares, std::size_t stripe_bytes) noexcept {
  const auto pages = static_cast<std::int64_t>(stripe_bytes / 4096);
  std::int64_t total = 0;
  Share* neediest = shares.data();
  for (Share& share : shares) {
    share.credit += share.weight * pages;
    total += share.weight * pages;
    if (share.credit > neediest->credit) neediest = &share;
  }
  neediest->credit -= total;
  return *neediest;
}

Stripes claim_stripes(std::size_t extent_bytes) noexcept {
  const std::size_t left = allowance - std::min(allowance, claimed.load());
  const std::size_t most =
      std::min(std::max(left / 16, parts(extent_bytes, coarse_bytes)), most_in_an_extent);
  const std::size_t each_bytes = parts(parts(extent_bytes, most), huge_page_bytes) * huge_page_bytes;
  const std::size_t count = parts(extent_bytes, each_bytes);
  claimed += count;
  return {each_bytes, count};
}

void release_stripes(std::size_t count) noexcept { claimed -= count; }

}  // namespace weft::allocator
