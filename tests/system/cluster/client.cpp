// Takes and returns leases without pause, and checks that each is its own and stays so.
// Usage: cluster_client NUMBER FOLDER
// For each line of input it uses a region that is open, and prints how many leases it has been granted. At
// the end of input it checks that the service knows all that it holds.
#include <atomic>
#include <deque>
#include <filesystem>
#include <iostream>
#include <random>
#include <thread>
#include <weft/weft.hpp>

namespace {

using namespace weft::literals;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

constexpr std::uint64_t size = 64_KiB;
constexpr unsigned contested_names = 12;

[[noreturn]] void fail(const std::string& what) {
  std::cerr << what << '\n';
  std::_Exit(1);
}

void fill(weft::Queue& queue, const weft::Region& region, std::uint64_t before, std::uint64_t now) {
  std::vector<std::uint64_t> words(size / 8);
  if (const std::error_code error = queue.get(region, 0, std::as_writable_bytes(std::span(words))))
    fail("get: " + error.message());
  if (words != std::vector(size / 8, before)) fail("a region holds another's bytes");
  words.assign(size / 8, now);
  if (const std::error_code error = queue.put(region, 0, std::as_bytes(std::span(words))))
    fail("put: " + error.message());
}

struct Held {
  weft::Region region;
  std::string name;
  std::uint64_t mark;
};

/// Whoever is granted a name makes a folder of that name, which a second holder would find.
void churn(const weft::Runtime& runtime, std::uint64_t number, const fs::path& folder,
           std::atomic<unsigned>& granted, const std::atomic<bool>& stopping) {
  weft::Queue queue = runtime.queue();
  std::mt19937_64 random(number);
  std::deque<Held> held;
  const auto drop_oldest = [&] {
    fill(queue, held.front().region, held.front().mark, 0);
    fs::remove(folder / held.front().name);
    held.pop_front();
  };
  for (; !stopping; std::this_thread::sleep_for(200ms)) {
    const std::uint64_t mark = random();
    const std::string name = "name" + std::to_string(mark % 2 == 0 ? mark / 2 % contested_names : mark);
    try {
      held.push_back({runtime.acquire({.size = size, .name = name}), name, mark});
    } catch (const weft::Error& error) {
      if (error.code() != weft::Errc::name_taken && error.code() != weft::Errc::service_unavailable)
        fail(error.what());
      continue;
    }
    if (!fs::create_directory(folder / name)) fail(name + " is granted twice");
    fill(queue, held.back().region, 0, mark);
    ++granted;
    if (held.size() > 4) drop_oldest();
  }
  for (; !held.empty(); drop_oldest())
    fill(queue, runtime.attach(held.front().name), held.front().mark, held.front().mark);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) fail("give a number and a folder");
  const std::uint64_t number = std::stoull(argv[1]);
  const auto runtime = weft::Runtime::open();
  const auto region = runtime.acquire({.size = size, .pool = "server" + std::to_string(number % 4)});
  weft::Queue queue = runtime.queue();
  std::atomic<unsigned> granted = 0;
  std::atomic<bool> stopping = false;
  std::thread churning([&] { churn(runtime, number, argv[2], granted, stopping); });
  std::uint64_t mark = 0;
  for (std::string line; std::getline(std::cin, line); ++mark) {
    fill(queue, region, mark, mark + 1);
    std::cout << granted << std::endl;
  }
  stopping = true;
  churning.join();
  while (const auto event = runtime.next_event(0s)) {
    if (event->kind == weft::Event::Kind::lease_lost) fail(event->text);
  }
} catch (const std::exception& error) {
  fail(error.what());
}
