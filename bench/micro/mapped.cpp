// The cost of single calls on a mapped region, for work on the executor and the copy kernels.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <weft/weft.hpp>

#include "bench/entrants/loops.hpp"
#include "bench/harness/pages.hpp"
#include "bench/harness/work.hpp"

namespace weft::bench {
namespace {

using Kind = Work::Kind;
using Side = Work::Side;

struct Bed {
  Runtime runtime = Runtime::open({.service = ""});
  Region region = runtime.acquire({.size = 8_MiB, .mappable = true});
  Queue queue = runtime.queue();
  Pages pages{8_MiB};
  std::span<std::byte> buffer = pages.bytes();
};

Bed& bed() {
  static Bed shared;
  return shared;
}

template <class Once>
void time_calls(benchmark::State& state, Once once) {
  for ([[maybe_unused]] auto iteration : state) {
    if (const std::error_code error = once()) {
      state.SkipWithError(error.message().c_str());
      break;
    }
    benchmark::ClobberMemory();
  }
}

template <class Once>
void time_work(benchmark::State& state, const Work& work, Once once) {
  static std::uint64_t seed = 0;
  const Expectation expectation(work, {{bed().region.data(), bed().region.size()}, bed().buffer}, ++seed);
  time_calls(state, once);
  if (!expectation.met()) state.SkipWithError("wrong bytes");
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(work.shape.size()));
}

template <std::size_t Size>
void get(benchmark::State& state) {
  Bed& on = bed();
  time_work(state, {Kind::get, {Size}}, [&] { return on.queue.get(on.region, 0, on.buffer.first<Size>()); });
}
BENCHMARK(get<8>);
BENCHMARK(get<64>);
BENCHMARK(get<4096>);

template <std::size_t Size>
void put(benchmark::State& state) {
  Bed& on = bed();
  time_work(state, {Kind::put, {Size}}, [&] { return on.queue.put(on.region, 0, on.buffer.first<Size>()); });
}
BENCHMARK(put<8>);
BENCHMARK(put<64>);
BENCHMARK(put<4096>);

void prepare_submit_reap(benchmark::State& state) {
  Bed& on = bed();
  const Shape shape{8, static_cast<std::size_t>(state.range(0)), 64};
  std::vector<Completion> completions(shape.count);
  time_work(state, {Kind::put, shape}, [&] {
    for (std::size_t i = 0; i < shape.count; ++i) {
      const auto block = on.buffer.subspan(i * shape.block, shape.block);
      if (const auto error = on.queue.prepare(Operation::put(on.region, i * shape.stride, block)))
        return error;
    }
    on.queue.submit();
    on.queue.reap(completions, completions.size());
    return completions.back().error();
  });
}
BENCHMARK(prepare_submit_reap)->ArgName("puts")->Arg(1)->Arg(64);

template <class T>
void add(benchmark::State& state) {
  Bed& on = bed();
  T previous = 0;
  std::memset(on.region.data(), 0, sizeof previous);
  time_calls(state, [&] { return on.queue.fetch_add<T>(on.region, 0, 1, previous); });
  if (previous + 1 != static_cast<T>(state.iterations())) state.SkipWithError("wrong sum");
}
BENCHMARK(add<std::uint64_t>);
BENCHMARK(add<double>);

void strided(benchmark::State& state, Kind kind, Side side) {
  Bed& on = bed();
  const Shape shape = swept_shape(state.range(0));
  const Layout layout = Layout::strided(shape.block, {{shape.count, shape.stride}});
  Operation operation =
      kind == Kind::put ? Operation::put(on.region, 0, on.buffer) : Operation::get(on.region, 0, on.buffer);
  side == Side::region ? operation.region_layout(layout) : operation.buffer_layout(layout);
  time_work(state, {kind, shape, side}, [&] { return on.queue.execute(operation); });
}
void by_block_size(benchmark::internal::Benchmark* family) {
  for (const std::size_t block : swept_blocks)
    family->ArgName("block")->Arg(static_cast<std::int64_t>(block));
}
BENCHMARK_CAPTURE(strided, scatter, Kind::put, Side::region)->Apply(by_block_size);
BENCHMARK_CAPTURE(strided, gather, Kind::get, Side::region)->Apply(by_block_size);

/// The chain spells out its loads, or repeats one.
void chain(benchmark::State& state, bool repeated) {
  Bed& on = bed();
  const auto reads = static_cast<std::size_t>(state.range(0));
  Chain steps;
  Value at = steps.load(0);
  if (repeated) {
    steps.repeat(reads - 2, [&] { steps.assign(at, steps.load(at)); });
  } else {
    for (std::size_t read = 2; read < reads; ++read) at = steps.load(at);
  }
  steps.get(at, on.buffer.first(8));
  time_work(state, {Kind::chase, {8, reads, 64}}, [&] { return on.queue.run(on.region, steps); });
}
BENCHMARK_CAPTURE(chain, straight, false)->ArgName("reads")->Arg(2)->Arg(8)->Arg(64);
BENCHMARK_CAPTURE(chain, repeated, true)->ArgName("reads")->Arg(8)->Arg(64);

}  // namespace
}  // namespace weft::bench

BENCHMARK_MAIN();
