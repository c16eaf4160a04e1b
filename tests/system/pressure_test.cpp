// Clients that post faster than their server can serve.
#include <atomic>
#include <latch>

#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

constexpr std::uint32_t depth = 256;
constexpr int threads = 4;

std::uint64_t private_bytes(pid_t process) {
  return proc_bytes(read_file("/proc/" + std::to_string(process) + "/status"), "RssAnon:");
}

// Keeps the queue at its depth until `enough`. Returns how often it was told to hold back.
std::uint64_t saturate(Queue& queue, const Operation& operation,
                       const std::function<bool(std::uint64_t)>& enough) {
  std::array<Completion, 32> completions;
  std::uint64_t refusals = 0;
  for (std::uint64_t posted = 0; !enough(posted);) {
    const std::error_code error = queue.prepare(operation);
    if (!error) {
      ++posted;
      continue;
    }
    EXPECT_ERROR(error, busy);
    ++refusals;
    queue.submit();
    for (const Completion& completion : std::span(completions).first(queue.reap(completions, 1))) {
      EXPECT_OK(completion.error());
    }
  }
  for (const Completion& completion : finish_all(queue)) EXPECT_OK(completion.error());
  return refusals;
}

ON_EACH_PATH(Pressure);

TEST_P(Pressure, ManyThreadsMeetBackPressureAndMemoryStaysBounded) {
  Fabric fabric;
  Daemon& server = fabric.add_agent();
  const Runtime runtime = open_client(fabric, GetParam());
  const Region region = runtime.acquire({.size = 4_MiB});
  const Bytes bytes = noise(256_KiB, 1);
  // Small blocks, so that everything goes through the buffers of both sides.
  const Layout layout = Layout::strided(512, {{512, 1_KiB}});
  std::vector<Queue> queues;
  for (int index = 0; index < threads; ++index) {
    ASSERT_OK(queues.emplace_back(runtime.queue({.depth = depth})).put(region, index * 1_MiB, layout, bytes));
  }
  const std::uint64_t client_before = private_bytes(::getpid());
  const std::uint64_t server_before = private_bytes(server.process().pid());
  // Each thread has 64 MiB outstanding; nobody may buffer a large part of that.
  const auto expect_bounded = [&] {
    EXPECT_LT(private_bytes(::getpid()), client_before + 64_MiB);
    EXPECT_LT(private_bytes(server.process().pid()), server_before + 64_MiB);
  };

  server.freeze();
  std::latch full(threads);
  std::vector<std::jthread> posters;
  posters.reserve(threads);
  for (int index = 0; index < threads; ++index) {
    posters.emplace_back([&, index] {
      const Operation put = Operation::put(region, index * 1_MiB, bytes).region_layout(layout);
      Queue& queue = queues[index];
      std::uint32_t accepted = 0;
      for (; accepted <= depth && !queue.prepare(put); ++accepted) queue.submit();
      EXPECT_EQ(accepted, depth);
      full.count_down();
      EXPECT_GT(saturate(queue, put, [](std::uint64_t posted) { return posted == depth; }), 0U);
    });
  }
  full.wait();
  expect_bounded();
  server.thaw();
  posters.clear();
  expect_bounded();
}

TEST_P(Pressure, GreedyClientCannotStarveAnother) {
  Fabric fabric;
  fabric.add_agent();
  Process greedy = child([&] {
    const Runtime runtime = open_client(fabric, GetParam());
    const Region region = runtime.acquire({.size = 4_MiB});
    const Bytes bytes = noise(1_MiB, 1);
    const Layout layout = Layout::strided(8, {{8_KiB, 64}});
    std::atomic<bool> stop = false;
    std::latch started(threads);
    std::vector<std::jthread> posters;
    posters.reserve(threads);
    for (int index = 0; index < threads; ++index) {
      posters.emplace_back([&, index] {
        Queue queue = runtime.queue({.depth = depth});
        Operation put = Operation::put(region, index * 1_MiB, bytes);
        if (index % 2 == 0) put.region_layout(layout);
        saturate(queue, put, [&](std::uint64_t posted) { return posted > depth; });
        started.count_down();
        saturate(queue, put, [&](std::uint64_t) { return stop.load(); });
      });
    }
    started.wait();
    say("flooding");
    hear();
    stop = true;
  });
  ASSERT_EQ(greedy.read_line(), "flooding");

  // The flood ends only after this client has connected and been served every time.
  const Runtime runtime = open_client(fabric, GetParam());
  const Region region = runtime.acquire({.size = 1_MiB});
  Queue queue = runtime.queue({.timeout = 20s});
  for (std::uint64_t turn = 0, previous = 0; turn < 50; ++turn) {
    ASSERT_OK(queue.fetch_add(region, 0, 1, previous));
    EXPECT_EQ(previous, turn);
  }
  EXPECT_EQ(peek(contents(queue, region), 0), 50U);
  greedy.write("stop\n");
  EXPECT_TRUE(passes(greedy));
}

}  // namespace
}  // namespace weft::test
