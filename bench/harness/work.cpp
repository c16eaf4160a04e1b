#include "bench/harness/work.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "base/error.hpp"

namespace weft::bench {
namespace {

std::vector<std::byte> refill(std::span<std::byte> memory, std::size_t extent, std::uint64_t seed) {
  if (extent + guard_bytes > memory.size()) {
    base::fail(Errc::out_of_range, "the work spans {} bytes, and the testbed has {}", extent, memory.size());
  }
  const auto used = memory.first(extent + guard_bytes);
  fill_randomly(used, seed);
  return {used.begin(), used.end()};
}

/// Links the blocks in a random order that starts at the first. Returns where the last link is.
std::size_t link(std::span<std::byte> region, const Shape& shape, std::uint64_t seed) {
  std::vector<std::size_t> order(shape.count - 1);
  std::iota(order.begin(), order.end(), 1);
  std::shuffle(order.begin(), order.end(), std::mt19937_64(seed));
  std::size_t at = 0;
  for (const std::size_t block : order) {
    const std::uint64_t next = block * shape.stride;
    std::memcpy(&region[at], &next, sizeof next);
    at = next;
  }
  return at;
}

}  // namespace

void fill_randomly(std::span<std::byte> bytes, std::uint64_t seed) {
  // A standard engine would take longer over these megabytes than the work that is timed on them.
  std::mt19937_64 engine(seed);
  std::uint64_t word = engine();
  const std::uint64_t step = engine() | 1;
  std::size_t at = 0;
  for (; at + sizeof word <= bytes.size(); at += sizeof word, word += step) {
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  std::memcpy(bytes.data() + at, &word, bytes.size() - at);
}

Expectation::Expectation(const Work& work, Memory memory, std::uint64_t seed)
    : memory_(memory),
      region_(refill(memory.region, work.extent(Work::Side::region), 2 * seed)),
      buffer_(refill(memory.buffer, work.extent(Work::Side::buffer), 2 * seed + 1)) {
  if (work.kind == Work::Kind::chase) {
    std::memcpy(buffer_.data(), &region_[link(region_, work.shape, seed)], sizeof(std::uint64_t));
    std::copy(region_.begin(), region_.end(), memory.region.begin());
    return;
  }
  for (std::size_t block = 0; block < work.shape.count; ++block) {
    std::byte* from = &region_[block * work.step(Work::Side::region)];
    std::byte* to = &buffer_[block * work.step(Work::Side::buffer)];
    if (work.kind == Work::Kind::put) std::swap(from, to);
    std::memcpy(to, from, work.shape.block);
  }
}

bool Expectation::met() const {
  return std::memcmp(region_.data(), memory_.region.data(), region_.size()) == 0 &&
         std::memcmp(buffer_.data(), memory_.buffer.data(), buffer_.size()) == 0;
}

}  // namespace weft::bench
