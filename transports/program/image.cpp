#include "transports/program/image.hpp"

#include <algorithm>

namespace weft::program {
namespace {

// Buffers that overlap, as a range of the steps sorted by address.
struct Cluster {
  std::uint64_t begin;
  std::uint64_t size;
  std::uint16_t first;
  std::uint16_t last;
  bool out;
  bool back;

  int section() const noexcept { return back ? (out ? 1 : 2) : 0; }
};

}  // namespace

void Image::plan(std::span<const Step> steps, std::size_t out_limit, std::size_t back_limit) noexcept {
  std::array<std::uint16_t, WEFT_MAX_STEPS> order;
  std::uint16_t buffers = 0;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    at[index] = steps[index].b == 0 ? 0 : left_behind;
    if (steps[index].has_buffer() && steps[index].b != 0)
      order[buffers++] = static_cast<std::uint16_t>(index);
  }
  std::sort(order.begin(), order.begin() + buffers, [&](auto x, auto y) { return steps[x].c < steps[y].c; });

  std::array<Cluster, WEFT_MAX_STEPS> storage;
  std::size_t count = 0;
  for (std::uint16_t rank = 0; rank < buffers; ++rank) {
    const Step& step = steps[order[rank]];
    if (count == 0 || step.c - storage[count - 1].begin >= storage[count - 1].size) {
      storage[count++] = {step.c, 0, rank, rank, false, false};
    }
    Cluster& cluster = storage[count - 1];
    cluster.size = std::max(cluster.size, step.c - cluster.begin + step.b);
    cluster.last = rank;
    (step.code == Code::put ? cluster.out : cluster.back) = true;
  }

  // Each one left behind costs round trips, so the smallest go first.
  std::span clusters(storage.data(), count);
  std::sort(clusters.begin(), clusters.end(),
            [](const Cluster& x, const Cluster& y) { return x.size < y.size; });
  std::array<std::size_t, 3> ends{};
  std::size_t taken = 0;
  for (const Cluster& cluster : clusters) {
    if ((cluster.out && cluster.size > out_limit - ends[0] - ends[1]) ||
        (cluster.back && cluster.size > back_limit - ends[1] - ends[2])) {
      continue;
    }
    ends[cluster.section()] += cluster.size;
    clusters[taken++] = cluster;
  }
  back_begin = static_cast<std::uint16_t>(ends[0]);
  out_end = static_cast<std::uint16_t>(back_begin + ends[1]);
  size = static_cast<std::uint16_t>(out_end + ends[2]);

  std::array<std::size_t, 3> next{0, back_begin, out_end};
  for (const Cluster& cluster : clusters.first(taken)) {
    std::size_t& start = next[cluster.section()];
    for (std::size_t rank = cluster.first; rank <= cluster.last; ++rank) {
      at[order[rank]] = static_cast<std::uint16_t>(start + steps[order[rank]].c - cluster.begin);
    }
    start += cluster.size;
  }
}

}  // namespace weft::program
