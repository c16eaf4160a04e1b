#include "adapters/shmem/watcher.hpp"

#include <poll.h>

#include "adapters/shmem/ending.hpp"

namespace weft::shmem {
namespace {

using namespace std::chrono_literals;

constexpr int idle_tick_ms = 20;
constexpr int busy_tick_ms = 1;
// For every PE to flush. A launcher kills them all once the first has failed, so none exits before.
constexpr auto exit_patience = 3s;
constexpr std::uint64_t order_given = std::uint64_t{1} << 32;

int neighbour(int step) noexcept { return (directory.self + directory.pe_count + step) % directory.pe_count; }

}  // namespace

void Watcher::start() {
  if (directory.pe_count == 1) return;
  thread_.start("weft-shmem", [this, watched = space_.open_board(neighbour(-1)).id()] {
    try {
      run(watched);
    } catch (const std::exception& error) {
      fail_job("the job ends", error);
    }
  });
}

void Watcher::run(std::uint64_t watched_region) {
  Board& board = space_.board();
  runtime::Events& events = space_.runtime()->events();
  std::array descriptors{pollfd{events.fd(), POLLIN}, pollfd{thread_.bell().fd(), POLLIN}};
  while (!thread_.stopping()) {
    poll(descriptors.data(), descriptors.size(), teams_.advance() ? busy_tick_ms : idle_tick_ms);
    if (const std::uint64_t order = std::atomic_ref(board.exit_order)) obey(static_cast<int>(order));
    while (const std::optional<weft_event> event = events.next(0)) {
      if (event->kind == WEFT_EVENT_PEER_GONE && event->region_id == watched_region &&
          std::atomic_ref(board.farewell) == 0) {
        base::fail(Errc::peer_lost, "PE {} has ended without shmem_finalize", neighbour(-1));
      }
    }
  }
}

// None if the PE cannot be reached.
std::optional<std::uint64_t> Watcher::try_atomic(std::uint64_t& word, weft_atomic op, std::uint64_t operand,
                                                 int pe) noexcept try {
  std::uint64_t previous = 0;
  teams_.default_context().atomic(&word, {op, WEFT_U64, operand}, &previous, pe, Until::done);
  return previous;
} catch (const std::exception&) {
  return std::nullopt;
}

void Watcher::bid_farewell() { try_atomic(space_.board().farewell, WEFT_ATOMIC_EXCHANGE, 1, neighbour(1)); }

void Watcher::exit_globally(int status) noexcept {
  begin_ending(status);
  Board& board = space_.board();
  flush_streams();
  say(fmt::format("shmem_global_exit ends the job with status {}", status));
  std::atomic_ref(board.flushed) = 1;

  const std::uint64_t order = order_given | static_cast<std::uint32_t>(status);
  const Clock::time_point deadline = Clock::now() + exit_patience;
  const auto each_other = [](auto visit) {
    for (int step = 1; step < directory.pe_count; ++step) visit(neighbour(step));
  };
  each_other([&](int pe) { try_atomic(board.exit_order, WEFT_ATOMIC_COMPARE_SWAP, order, pe); });
  each_other([&](int pe) {
    poll_until(deadline, [&] { return try_atomic(board.flushed, WEFT_ATOMIC_LOAD, 0, pe) != 0; });
  });
  each_other([&](int pe) { try_atomic(board.dismissed, WEFT_ATOMIC_EXCHANGE, 1, pe); });
  the_launcher().leave_at_exit();
  std::exit(status);
}

// The program's threads run on, so its exit handlers cannot.
void Watcher::obey(int status) noexcept {
  begin_ending(status);
  Board& board = space_.board();
  flush_streams();
  std::atomic_ref(board.flushed) = 1;
  poll_until(Clock::now() + exit_patience, [&] { return std::atomic_ref(board.dismissed) != 0; });
  the_launcher().leave();
  _exit(status);
}

}  // namespace weft::shmem
