#include "tests/system/copies/workers.hpp"

#include <algorithm>
#include <numeric>

namespace weft::test {
namespace {

// The first share has the counters, and each worker one of the others.
constexpr std::uint64_t counter = 0;
constexpr std::uint64_t plain_counter = 64;

}  // namespace

void Workers::add(const Runtime& runtime, const Region& region, bool eager) {
  Worker& worker = workers_.emplace_back();
  worker.index = workers_.size();
  worker.thread = std::thread([this, &worker, &runtime, &region, eager] {
    Queue queue = runtime.queue();
    std::mt19937_64 random(worker.index);
    for (; !stopping_ && !testing::Test::HasFailure(); ++worker.rounds) {
      work_once(worker, queue, region, random);
      for (int i = 0; eager && region.path() == Path::mapped && i < 1000; ++i, ++worker.added_in_place)
        ASSERT_OK(queue.atomic(region, plain_counter, Atomic::add, 1UL));
      if (!eager) std::this_thread::sleep_for(2ms);
    }
  });
}

void Workers::work_once(Worker& worker, Queue& queue, const Region& region, std::mt19937_64& random) {
  const std::uint64_t start = worker.index * share_bytes;
  const auto range = [&](std::size_t most) {
    const std::size_t size = 1 + random() % most;
    return std::span(worker.model).subspan(random() % (share_bytes - size), size);
  };
  const auto offset_of = [&](std::span<std::byte> part) {
    return start + (part.data() - worker.model.data());
  };

  // A put, beside increments that share its requests.
  const std::span written = range(random() % 8 == 0 ? 100_KiB : 200);
  fill(written, random());
  std::array<std::uint64_t, 4> previous{};
  ASSERT_OK(queue.prepare(Operation::put(region, offset_of(written), written)));
  for (std::uint64_t& each : previous)
    ASSERT_OK(queue.prepare(Operation::atomic(region, counter, Atomic::add, 1UL, &each)));
  for (const Completion& completion : finish_all(queue)) ASSERT_OK(completion.error());
  worker.seen.insert(worker.seen.end(), previous.begin(), previous.end());

  // A chain with an increment on each side of a put, which may need requests of its own.
  const std::span chained = range(random() % 8 == 0 ? 40_KiB : 200);
  fill(chained, random());
  Chain chain;
  const Value first = chain.fetch_add(counter, 1);
  chain.put(offset_of(chained), chained);
  const Value second = chain.fetch_add(counter, 1);
  ASSERT_OK(queue.run(region, chain));
  worker.seen.insert(worker.seen.end(), {chain.result(first), chain.result(second)});

  for (const std::span<std::byte> part : {written, chained, range(64_KiB)}) {
    Bytes read(part.size());
    ASSERT_OK(queue.get(region, offset_of(part), read));
    ASSERT_TRUE(same_bytes(read, part));
  }
}

bool Workers::carry_on() const {
  return std::ranges::all_of(workers_,
                             [](const Worker& worker) {
                               return eventually([&, before = worker.rounds.load()] {
                                 return worker.rounds > before + 1 || testing::Test::HasFailure();
                               });
                             }) &&
         !testing::Test::HasFailure();
}

void Workers::stop() {
  stopping_ = true;
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

void Workers::expect_in(const Runtime& runtime, const Region& region) const {
  Queue queue = runtime.queue();
  const Bytes all = contents(queue, region);
  std::vector<std::uint64_t> seen;
  std::uint64_t added_in_place = 0;
  for (const Worker& worker : workers_) {
    EXPECT_TRUE(same_bytes(std::span(all).subspan(worker.index * share_bytes, share_bytes), worker.model));
    seen.insert(seen.end(), worker.seen.begin(), worker.seen.end());
    added_in_place += worker.added_in_place;
  }
  EXPECT_EQ(peek(all, plain_counter), added_in_place);
  EXPECT_EQ(peek(all, counter), seen.size());
  std::sort(seen.begin(), seen.end());
  std::vector<std::uint64_t> each_once(seen.size());
  std::iota(each_once.begin(), each_once.end(), 0);
  EXPECT_TRUE(!seen.empty() && seen == each_once);
}

}  // namespace weft::test
