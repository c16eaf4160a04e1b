#include "bench/cases.hpp"

#include <thread>

#include "base/units.hpp"
#include "bench/entrants/loops.hpp"
#include "bench/harness/counters.hpp"
#include "bench/harness/patience.hpp"

namespace weft::bench {
namespace {

using Kind = Work::Kind;
using Side = Work::Side;

constexpr Work get_word{Kind::get, {8}};
constexpr Work put_mebibyte{Kind::put, {1_MiB}};
constexpr Work put_column{Kind::put, column};
constexpr Work eight_reads{Kind::chase, {.block = 8, .count = 8, .stride = 64}};
constexpr Work many_words{Kind::put, {.block = 8, .count = 4096, .stride = 64}};
constexpr Shape large_blocks{.block = 128_KiB, .count = 60, .stride = 128_KiB};

std::vector<Case> headline_cases() {
  const Entrant mapped = weft_call(Path::mapped);
  const Entrant fabric = weft_call(Path::fabric);
  const auto shm = [](std::optional<Target> target = {}) {
    return Rival{"libfabric shm", libfabric("shm"), std::move(target)};
  };
  const auto tcp = [](Target target) { return Rival{"libfabric tcp", libfabric("tcp"), std::move(target)}; };
  const Rival ucx_shm{"UCX shm", ucx(Path::mapped), ratio(0.95), ucx_objection};
  const Rival ucx_tcp{"UCX tcp", ucx(Path::fabric), ratio(0.95), ucx_objection};
  const Rival socket{"plain socket", plain_socket()};
  const Rival stream{"plain stream", plain_stream(), ratio(0.8)};
  const Entrant in_order = weft_at_depth(Path::nvme, 32, Order::sequential);

  return {
      {"mapped 8-byte get",
       get_word,
       mapped,
       {{"plain load", plain_code(), within_ns(2)}, shm(ratio(400)), ucx_shm}},
      {"mapped 8 dependent reads",
       eight_reads,
       mapped,
       {{"plain loads", plain_code()}, shm(ratio(200)), ucx_shm}},
      {"mapped 1 MiB put", put_mebibyte, mapped, {{"memcpy", plain_code(), ratio(0.95)}, shm(), ucx_shm}},
      {"mapped put of 1024 x 8 bytes, stride 64",
       put_column,
       mapped,
       {{"plain loop", plain_code(), ratio(0.9)}, shm(), ucx_shm}},
      {"tcp 8-byte get", get_word, fabric, {tcp(ratio(0.95)), ucx_tcp, socket}},
      {"tcp 1 MiB put", put_mebibyte, fabric, {tcp(ratio(0.95)), ucx_tcp, socket}},
      {"tcp put of 1024 x 8 bytes, stride 64",
       put_column,
       fabric,
       {tcp(ratio(50)),
        ucx_tcp,
        {"weft, contiguous", weft_contiguous(Path::fabric), within_times(1.3)},
        socket}},
      {"tcp 8 dependent reads", eight_reads, fabric, {tcp(ratio(6)), ucx_tcp, socket}},
      {"tcp stream of 8-byte puts",
       many_words,
       weft_stream(Path::fabric),
       {{"libfabric tcp", libfabric("tcp", Lists::none), ratio(20)},
        {"the same, in lists", libfabric("tcp")},
        ucx_tcp},
       true},
      {"nvme 4 KiB read",
       {Kind::get, {4_KiB}},
       weft_call(Path::nvme),
       {{"plain socket", plain_socket(), within_times(1.3)}}},
      {"nvme 128 KiB sequential reads", {Kind::get, large_blocks}, in_order, {stream}, true},
      {"nvme 128 KiB sequential writes", {Kind::put, large_blocks}, in_order, {stream}, true},
  };
}

/// Every kind of operation on one path, connected and warm.
class Traffic {
 public:
  Traffic(Testbed& testbed, Path path) {
    const auto add = [&](const Entrant& entrant, const Work& work) {
      entries_.push_back(entrant(testbed, work).front());
    };
    for (const Kind kind : {Kind::get, Kind::put}) {
      for (const Shape shape : {Shape{8}, Shape{1_MiB}, column}) add(weft_call(path), {kind, shape});
      add(weft_call(path), {kind, column, Side::buffer});
      add(weft_stream(path), {kind, column});
    }
    add(weft_call(path), eight_reads);
    entries_.push_back({.run = [&holder = testbed.holder(path)](std::size_t times) {
      for (; times > 0; --times)
        require(holder.queue.atomic(holder.region, 0, Atomic::max, std::uint64_t{0}));
    }});
    memory_ = testbed.memory();
    run();
  }

  void run() const {
    for (const Entry& entry : entries_) {
      // Clears the links that the chain follows, which the puts have overwritten.
      std::fill_n(memory_.region.begin(), sizeof(std::uint64_t), std::byte{0});
      entry.run(times_each);
    }
  }

  Gauge::Reading count(std::uint64_t (*counter)(const std::function<void()>&)) const {
    return {static_cast<double>(counter([this] { run(); })),
            fmt::format("{} each of {} kinds of operation", times_each, entries_.size())};
  }

 private:
  static constexpr std::size_t times_each = 16;

  std::vector<Entry> entries_;
  Memory memory_;
};

Gauge::Reading idle_share(Testbed& testbed, Schedule schedule) {
  const Traffic traffic(testbed, Path::fabric);
  const auto start = Clock::now();
  const auto cpu_at_start = testbed.fabric().cpu_time();
  // Long enough that the kernel's accounting, which lags by up to a tick, does not decide the verdict.
  const auto length = std::max<Clock::duration>(std::chrono::seconds(1), 300 * schedule.turn);
  for (; Clock::now() - start < length; stop_if_interrupted()) std::this_thread::sleep_for(length / 20);
  const std::chrono::duration<double> idle = Clock::now() - start;
  return {100 * ((testbed.fabric().cpu_time() - cpu_at_start) / idle),
          fmt::format("service and agent, for {:.0f} s after traffic", idle.count())};
}

Gauge never(const std::string& name, Path path, decltype(count_allocations)* counter) {
  return {name, "", "none", 1,
          [=](Testbed& testbed, Schedule) { return Traffic(testbed, path).count(counter); }};
}

Case stride_case(Path path, Kind kind, Side strided, std::size_t block) {
  const bool mapped = path == Path::mapped;
  const Shape shape = swept_shape(block);
  const std::string series =
      fmt::format("{} {}, strided {}", mapped ? "mapped" : "tcp", kind == Kind::put ? "put" : "get",
                  strided == Side::region ? "region" : "buffer");
  Case made{.name = fmt::format("{}, {} x {}", series, shape.count, base::format_size(block)),
            .work = {kind, shape, strided},
            .weft = weft_call(path),
            .rivals = {{"weft, by hand", weft_by_hand(path), ratio(0.95)}},
            .point = SweepPoint{series, base::format_size(block)}};
  if (mapped) made.rivals.push_back({"plain loop", plain_code(), ratio(0.9)});
  made.rivals.push_back({"weft, contiguous", weft_contiguous(path)});
  return made;
}

}  // namespace

Suite headline_suite() {
  std::vector<OutsideCase> outside = fio_cases();
  for (OutsideCase& row : perftest_cases()) outside.push_back(std::move(row));
  return {headline_cases(),
          {never("mapped allocations", Path::mapped, count_allocations),
           never("mapped system calls", Path::mapped, count_system_calls),
           never("tcp allocations", Path::fabric, count_allocations),
           {"idle weftd", "% of a core", "under 1%", 1, idle_share}},
          heaps::all_cases(),
          outside,
          jobs::all_cases(),
          far::all_cases()};
}

Suite packing_suite() {
  Suite suite;
  for (const Path path : {Path::mapped, Path::fabric}) {
    for (const Kind kind : {Kind::put, Kind::get}) {
      for (const Side strided : {Side::region, Side::buffer}) {
        for (const auto block : swept_blocks) suite.cases.push_back(stride_case(path, kind, strided, block));
      }
    }
  }
  return suite;
}

}  // namespace weft::bench
