// Freeing and allocating at random, on a Heap and on glibc's malloc.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <random>
#include <weft/weft.hpp>

namespace weft::bench {
namespace {

constexpr std::uint32_t step_count = 1 << 18;

struct OnHeap {
  Heap heap{Runtime::open({.service = ""})};

  void* allocate(std::size_t size) const noexcept { return weft_malloc(heap.handle(), size); }
  void free(void* block) noexcept { heap.free(block); }
};

struct OnGlibc {
  static void* allocate(std::size_t size) noexcept { return std::malloc(size); }
  static void free(void* block) noexcept { std::free(block); }
};

/// One iteration replaces a random live block and writes to the new one.
template <class Allocator>
void churn(benchmark::State& state) {
  struct Step {
    std::uint32_t victim;
    std::uint32_t size;
  };
  std::vector<void*> live(state.range(0));
  std::vector<Step> steps(step_count);
  std::mt19937 random(1);
  for (Step& step : steps) {
    step = {static_cast<std::uint32_t>(random() % live.size()),
            static_cast<std::uint32_t>(1 + random() % state.range(1))};
  }

  Allocator allocator;
  const auto replace = [&](const Step& step) {
    allocator.free(live[step.victim]);
    void* block = live[step.victim] = allocator.allocate(step.size);
    if (block != nullptr) *static_cast<volatile char*>(block) = 1;
    return block != nullptr;
  };
  // One lap first, so that neither leases nor page faults are timed.
  for (const Step& step : steps) {
    if (!replace(step)) break;
  }
  std::uint32_t next = 0;
  for ([[maybe_unused]] auto iteration : state) {
    if (!replace(steps[next++ % step_count])) {
      state.SkipWithError("out of memory");
      break;
    }
  }
  for (void* block : live) allocator.free(block);
}

void mixes(benchmark::internal::Benchmark* cases) {
  cases->ArgNames({"live", "max_bytes"})->Args({1024, 256})->Args({32768, 4_KiB})->Args({512, 1_MiB});
}

BENCHMARK_TEMPLATE(churn, OnHeap)->Apply(mixes);
BENCHMARK_TEMPLATE(churn, OnGlibc)->Apply(mixes);

}  // namespace
}  // namespace weft::bench
