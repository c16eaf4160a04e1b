// Threads, forks and children.
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "tests/adapters/programs/scenes.hpp"

namespace weft::test {
namespace {

using Table = std::map<std::size_t, std::string>;

std::size_t churn(Table& table, unsigned seed, int steps) {
  std::minstd_rand random(seed);
  for (int step = 0; step < steps; ++step) {
    const std::size_t length = random() % (step % 50 == 0 ? 100'000 : 200);
    table[random() % 500] = std::string(length, static_cast<char>('a' + step % 26));
  }
  std::size_t digest = 0;
  for (const auto& [key, text] : table) digest = digest * 31 + key + std::hash<std::string>()(text);
  return digest;
}

template <class Body>
pid_t start(Body body) {
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child != 0) return child;
  body();
  std::_Exit(0);
}

void finish(pid_t child) {
  int status = -1;
  REQUIRE(::waitpid(child, &status, 0) == child && status == 0);
}

long faults() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt;
}

}  // namespace

void threads_and_forks() {
  std::atomic<bool> done = false;
  std::array<std::size_t, 3> digests{};
  std::vector<std::thread> threads;
  for (unsigned index = 0; index < digests.size(); ++index) {
    threads.emplace_back([&, index] {
      do {
        Table table;
        const std::size_t digest = churn(table, index + 1, 2000);
        REQUIRE(digests[index] == 0 || digests[index] == digest);
        digests[index] = digest;
        // Streams have locks, which the C library resets in a child.
        std::fclose(std::fopen("/dev/null", "r"));
      } while (!done);
    });
  }
  Table table;
  for (unsigned round = 1; round <= 20; ++round) {
    std::printf("parent %zx\n", churn(table, round, 500));
    finish(start([&] {
      std::thread([&] { std::printf("child %zx\n", churn(table, 100 + round, 500)); }).join();
      finish(start([&] { std::printf("grandchild %zx\n", churn(table, 200 + round, 100)); }));
    }));
  }
  done = true;
  for (std::thread& thread : threads) thread.join();
  for (const std::size_t digest : digests) std::printf("thread %zx\n", digest);
}

void fork_parts() {
  std::vector<char> small(100, 'o'), large(5 << 20, 'o');
  const auto all = [&](char letter) {
    return std::count(small.begin(), small.end(), letter) + std::count(large.begin(), large.end(), letter) ==
           static_cast<std::ptrdiff_t>(small.size() + large.size());
  };
  const auto write_all = [&](char letter) {
    std::fill(small.begin(), small.end(), letter);
    std::fill(large.begin(), large.end(), letter);
  };
  std::array<int, 2> written{};
  REQUIRE(::pipe(written.data()) == 0);
  char byte = 0;
  const pid_t child = start([&] {
    REQUIRE(::read(written[0], &byte, 1) == 1 && all('o'));
    write_all('c');
    const std::vector<char> fresh(20 << 20, 'f');
    std::printf("child: %s, then %s\n", memory_of(large.data()), memory_of(fresh.data()));
  });
  write_all('p');
  REQUIRE(::write(written[1], &byte, 1) == 1);
  finish(child);
  REQUIRE(all('p'));
  std::printf("parent: %s\n", memory_of(large.data()));
}

/// A copy would fault at least once for each of the 32 huge pages.
void spawn_copies_nothing() {
  const std::vector<char> held(64 << 20, 'x');
  const auto spawn_both = [] {
    std::string name = "true";
    std::array<char*, 2> arguments{name.data(), nullptr};
    pid_t child = 0;
    REQUIRE(::posix_spawnp(&child, "true", nullptr, nullptr, arguments.data(), environ) == 0);
    finish(child);
    REQUIRE(std::system("exit 0") == 0);
  };
  const auto copies = [](auto call) {
    const long before = faults();
    call();
    return faults() - before >= 32 ? "copies" : "copies nothing";
  };
  spawn_both();
  std::printf("spawn %s\n", copies(spawn_both));
  std::printf("fork %s\n", copies([] { finish(start([] {})); }));
}

/// For each line that it reads, it takes 8 MiB more.
void hold() {
  std::vector<std::vector<char>> blocks;
  std::printf("%d %d\n", ::getpid(), ::getppid());
  while (std::getchar() == '\n') {
    blocks.emplace_back(8 << 20, 'x');
    for (const auto& block : blocks) REQUIRE(block.front() == 'x' && block.back() == 'x');
    std::puts(memory_of(blocks.back().data()));
  }
}

void daemonise() {
  start([] {
    ::setsid();
    hold();
  });
}

}  // namespace weft::test
