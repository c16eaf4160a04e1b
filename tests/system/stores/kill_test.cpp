// A server that is killed at random loses nothing that was persisted.
#include <csignal>

#include "tests/system/stores/site.hpp"

namespace weft::test {
namespace {

using Killed = StoreTest;
INSTANTIATE_TEST_SUITE_P(, Killed, media(), medium_name);

constexpr int kills = 200;
constexpr std::uint64_t slots = 256;
constexpr std::uint64_t record_bytes = 3000;

std::uint64_t place_of(std::uint64_t number) { return 4096 + number % slots * record_bytes; }

/// Appends records, and counts them in the first word, until that fails or it is told to stop.
void append(const Runtime& runtime, std::uint64_t& acknowledged, const std::function<bool()>& go_on) {
  const Region log = runtime.attach("log");
  Queue queue = runtime.queue();
  Bytes record(record_bytes);
  Chain chain;
  const Value place = chain.argument();
  const Value count = chain.argument();
  chain.put(place, record);
  chain.persist(place, record_bytes);
  chain.store(0, count);
  chain.persist(0, 8);
  do {
    fill(record, acknowledged);
    chain.set(place, place_of(acknowledged));
    chain.set(count, acknowledged + 1);
    if (queue.run(log, chain)) return;
    ++acknowledged;
  } while (go_on());
}

/// Makes and releases regions until the agent is gone, and notes each that was acknowledged and not released.
void churn(const Runtime& runtime, int round, std::vector<std::string>& kept,
           std::vector<std::string>& doubtful) {
  for (int turn = 0; turn < 1000; ++turn) {
    const std::string name = std::to_string(round) + '-' + std::to_string(turn);
    doubtful.push_back(name);
    const auto step = [&] {
      const Region region = runtime.acquire({.size = 8, .mappable = true, .persistent = true, .name = name});
      poke(memory_of(region), 0, std::hash<std::string>()(name));
      if (!runtime.queue().persist(region, 0, 8)) kept.push_back(name);
      if (kept.size() < 3) return;
      const std::string oldest = kept.front();
      kept.erase(kept.begin());
      runtime.release(oldest);
    };
    if (error_of(step)) return;
  }
}

TEST_P(Killed, TwoHundredTimesTheServerLosesNothingThatWasPersisted) {
  Daemon& agent = start(fabric);
  const Runtime near = client_of(fabric);
  const Runtime far = client_of(fabric, Path::fabric);
  near.acquire({.size = place_of(slots - 1) + record_bytes, .persistent = true, .name = "log"});
  std::minstd_rand random;
  std::uint64_t acknowledged = 0;
  std::vector<std::string> kept;
  for (int round = 0; round < kills; ++round) {
    const std::chrono::microseconds delay(random() % 30'000);
    std::atomic<bool> dead = false;
    std::jthread killer;
    const auto go_on = [&] {
      if (!killer.joinable()) {
        killer = std::jthread([&] {
          std::this_thread::sleep_for(delay);
          agent.process().signal(SIGKILL);
          dead = true;
        });
      }
      return !dead;
    };
    std::vector<std::string> doubtful;
    if (round % 10 == 9 && go_on()) {
      churn(near, round, kept, doubtful);
    } else {
      append(round % 2 == 0 ? far : near, acknowledged, go_on);
    }
    ASSERT_TRUE(killer.joinable()) << "nothing was persisted in round " << round;
    killer.join();
    if (round % 25 == 0) fabric.service().restart();
    agent.restart();

    const Bytes log = read_kept(near, "log");
    const std::uint64_t count = peek(log, 0);
    ASSERT_TRUE(count == acknowledged || count == acknowledged + 1) << count << " for " << acknowledged;
    for (std::uint64_t number = count - std::min(count, slots - 1); number < count; ++number) {
      ASSERT_TRUE(
          same_bytes(std::span(log).subspan(place_of(number), record_bytes), noise(record_bytes, number)))
          << " in record " << number;
    }
    acknowledged = count;
    for (const std::string& name : kept) {
      ASSERT_EQ(peek(read_kept(near, name), 0), std::hash<std::string>()(name));
      std::erase(doubtful, name);
    }
    for (const std::string& name : doubtful) error_of([&] { near.release(name); });
  }
}

}  // namespace
}  // namespace weft::test
