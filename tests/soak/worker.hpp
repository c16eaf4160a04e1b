// One thread of a client, and the jobs that it may have.
#pragma once

#include <functional>
#include <random>
#include <weft/weft.hpp>

#include "tests/soak/board.hpp"
#include "tests/soak/model.hpp"

namespace weft::soak {

/// What may excuse the end of a lease, as it was before the lease was asked for.
struct Marks {
  std::uint64_t absence = 0;
  std::array<std::uint64_t, host_count> death{};
};

class Worker {
 public:
  Worker(const Runtime& runtime, Board& board, std::size_t client, std::size_t index, std::string job,
         std::uint64_t seed);

  const Runtime& runtime;
  Board& board;
  const std::size_t client;
  const std::size_t index;
  const std::string job;
  /// As a rule it lasts as long as the process, so that what it keeps of regions and servers that are gone
  /// shows.
  Queue queue;
  std::mt19937_64 random;

  /// The number of the one that it is working in, or finishing.
  std::uint64_t shift() const noexcept { return (board.shift + 1) / 2; }

  std::uint64_t below(std::uint64_t bound) { return random() % bound; }
  bool one_in(std::uint64_t count) { return below(count) == 0; }
  /// From 1 to `most`, with each power of two about as likely as the next.
  std::uint64_t size_up_to(std::uint64_t most);

  Board::Tally& tally(const Region& region) const;
  void count(const Region& region, Work work, std::uint64_t bytes_compared = 0) const;
  void note(const std::string& failure) const;

  Marks marks() const;
  bool has_died_since(const Marks& marks, const Region& region) const;

  /// For an operation that has failed. Throws unless the error is one that a fault may cause on that path,
  /// and, if the lease has ended, a fault since `marks` allows that.
  void judge(std::error_code error, const Region& region, const Marks& marks, bool kept) const;
  /// Runs a set-up call. False if it fails as a fault may make it; any other error passes through.
  bool attempt(const std::function<void()>& call) const;
  /// For a name that an earlier try may have taken. That try may still be under way, and may yet fail.
  Region acquire_or_attach(const Request& request) const;
};

/// Bytes that depend on the seed.
Bytes pattern(std::size_t size, std::uint64_t seed);

/// Its calls throw if weft breaks a promise, and give false if a fault was in their way.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  /// A little work, all of it checked.
  virtual bool step() = 0;
  /// Checks all that it has written, at the end of a shift.
  virtual bool finish() = 0;
};

/// Works on one region of its own at a time, for `rounds` or until that is lost. One that is persistent or a
/// block region, and held for ever, is named and must outlast its server.
std::unique_ptr<Job> make_holder(Worker& worker, std::function<Request()> next, std::uint64_t rounds);
inline constexpr std::uint64_t for_ever = UINT64_MAX;

/// Counts and exchanges records with all other clients, in one of the `commons`.
std::unique_ptr<Job> make_sharer(Worker& worker, std::size_t common);

/// Each in a pool of the client's own host.
std::unique_ptr<Job> make_heap_user(Worker& worker);
std::unique_ptr<Job> make_shared_heap_user(Worker& worker);
std::unique_ptr<Job> make_persistent_heap_user(Worker& worker);

}  // namespace weft::soak
