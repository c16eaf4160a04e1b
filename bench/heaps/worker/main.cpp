// weft-bench-worker: one allocator under one workload, in turns on request. It links only the C library,
// because whatever else it loaded would hide the allocator's share of its resident memory.
#include <sys/socket.h>
#include <unistd.h>

#include "bench/heaps/worker/churn.hpp"
#include "bench/heaps/worker/handoff.hpp"

namespace weft::bench::heaps {
namespace {

template <class Message>
bool receive(Message& message) {
  return recv(STDIN_FILENO, &message, sizeof message, MSG_WAITALL) == sizeof message;
}

template <class Message>
void answer(const Message& message) {
  if (send(STDIN_FILENO, &message, sizeof message, MSG_NOSIGNAL) != sizeof message) quit(1, "cannot answer");
}

template <class Load>
Lap take_turn(Load& load, std::uint64_t batch) {
  // The other workers have had the caches since the last turn.
  const std::uint64_t lead_in = batch * samples_per_turn / 2;
  load.resume();
  load.run(lead_in);

  Lap lap{.marks_checked = lead_in + batch * samples_per_turn};
  // The clock is read outside the waits, so that it covers all that they count.
  const std::uint64_t start = now_ns();
  const std::uint64_t waited_before = waited_ns();
  std::uint64_t last = now_ns();
  for (std::uint64_t& sample_ns : lap.samples_ns) {
    load.run(batch);
    const std::uint64_t now = now_ns();
    sample_ns = now - last;
    last = now;
  }
  load.pause();
  const std::uint64_t waited = waited_ns() - waited_before;
  lap.elapsed_ns = now_ns() - start - waited;
  return lap;
}

template <class Load>
[[noreturn]] void serve(Load&& load, const Setup& setup, Greeting& greeting, void* heap) {
  load.resume();
  load.run(setup.workload.first_operations);
  load.pause();
  greeting.peak_bytes = status_bytes("VmHWM:");
  if (heap != nullptr) greeting.peak_heap_bytes = peak_size_of_heap(heap);
  answer(greeting);

  for (Order order{}; receive(order);) answer(take_turn(load, order.batch));
  // Its leases would otherwise fill the pool until they expire.
  if (heap != nullptr) destroy_heap(heap);
  _exit(0);
}

template <class Calls>
[[noreturn]] void start(Calls calls, const Setup& setup, Greeting& greeting, void* heap = nullptr) {
  greeting.baseline_bytes = status_bytes("VmRSS:");
  const auto start_with = [&](auto blocks) {
    if (setup.workload.pattern == Pattern::churn) serve(Churn(blocks, setup), setup, greeting, heap);
    serve(Handoff(blocks, setup), setup, greeting, heap);
  };
  if (setup.write_every_page != 0) start_with(Blocks<Calls, true>(calls, setup.workload.max_size));
  start_with(Blocks<Calls, false>(calls, setup.workload.max_size));
  __builtin_unreachable();
}

}  // namespace
}  // namespace weft::bench::heaps

int main() {
  using namespace weft::bench::heaps;
  Setup setup{};
  if (!receive(setup)) quit(2, "only `weft-bench compare` starts this program");
  if (setup.version != protocol_version) quit(2, "weft-bench-worker is of another build; build both again");

  Greeting greeting{};
  const char* library = setup.library.data();
  if (setup.interface == Interface::malloc) start(find_malloc(library, greeting), setup, greeting);
  if (setup.interface == Interface::memkind) start(open_memkind(library, greeting), setup, greeting);
  const HandleCalls calls = open_heap(library, greeting);
  start(calls, setup, greeting, calls.handle);
}
