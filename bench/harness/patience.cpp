#include "bench/harness/patience.hpp"

#include <atomic>
#include <csignal>

#include "base/error.hpp"

namespace weft::bench {
namespace {

std::atomic<int> caught = 0;

}  // namespace

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    std::signal(number, [](int received) { caught = received; });
  }
}

int interruption() { return caught; }

void stop_if_interrupted() {
  if (caught != 0) base::fail(Errc::cancelled, "interrupted");
}

void Patience::look() {
  stop_if_interrupted();
  if (polls_ == polls_per_look) since_ = Clock::now();
  if (Clock::now() - since_ > std::chrono::seconds(30)) {
    base::fail(Errc::timed_out, "the other process has not answered for 30 seconds");
  }
}

}  // namespace weft::bench
