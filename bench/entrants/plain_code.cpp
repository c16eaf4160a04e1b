#include <cstring>

#include "bench/entrants/entrants.hpp"
#include "bench/entrants/loops.hpp"
#include "bench/entrants/repeat.hpp"

namespace weft::bench {
namespace {

Entry enter(const Work& work, Memory memory) {
  const std::string carrier = "loads and stores on the same mapping";
  std::byte* region = memory.region.data();
  std::byte* buffer = memory.buffer.data();

  if (work.kind == Work::Kind::chase) {
    return {work, carrier, "a loop of loads", [=](std::size_t times) {
              // Each chase starts from a zero that depends on the last, or the CPU would overlap them.
              for (std::uint64_t last = 0; times > 0; --times) {
                last = chase(region, last & opaque(std::uint64_t{0}), work.shape.count);
                std::memcpy(buffer, &last, sizeof last);
              }
            }};
  }

  const bool put = work.kind == Work::Kind::put;
  std::byte* to = put ? region : buffer;
  const std::byte* from = put ? buffer : region;
  if (work.shape.count == 1) {
    const auto copy = [=](auto size) { return repeat([=] { std::memcpy(to, from, size); }); };
    return {work, carrier, "memcpy", with_size(work.shape.block, copy)};
  }
  const Loops loops = loops_for(work.shape);
  const auto loop = put == (work.strided == Work::Side::region) ? loops.scatter : loops.gather;
  return {work, carrier, "a loop compiled for the shape", repeat([=] { loop(to, from); })};
}

}  // namespace

Entrant plain_code() {
  return [](Testbed& testbed, const Work& work) { return std::vector{enter(work, testbed.memory())}; };
}

}  // namespace weft::bench
