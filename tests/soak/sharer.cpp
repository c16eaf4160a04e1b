// The job of sharing a region: all clients add to one counter, and read the records that others publish.
#include <optional>

#include "tests/soak/worker.hpp"

namespace weft::soak {
namespace {

using std::to_string;

// Each client's slot has the number of the record that it has begun, that of the last whole one, and the
// record.
constexpr std::uint64_t counter = 0;
constexpr std::uint64_t slot_bytes = 128_KiB;
constexpr std::uint64_t begun_at(std::size_t client) { return (client + 1) * slot_bytes; }
constexpr std::uint64_t whole_at(std::size_t client) { return begun_at(client) + 64; }
constexpr std::uint64_t record_at(std::size_t client) { return begun_at(client) + 128; }

Bytes record(std::uint64_t number) { return pattern((std::uint64_t{6} << number % 15) + number % 7, number); }

class Sharer final : public Job {
 public:
  Sharer(Worker& worker, std::size_t common)
      : worker_(worker), name_(commons.at(common)), common_(worker.board.shared.common.at(common)) {}

  // A killed client's writes may land after its successor's, so only those that last publish.
  bool step() override {
    return attach() && add() && (clients[worker_.client].mortal || publish()) &&
           read(worker_.below(clients.size()));
  }

  bool finish() override {
    if (!attach() || !add()) return false;
    for (std::size_t writer = 0; writer < clients.size(); ++writer) {
      if (!read(writer)) return false;
    }
    return true;
  }

 private:
  bool attach() {
    if (region_) return true;
    marks_ = worker_.marks();
    return worker_.attempt([&] { region_ = worker_.runtime.attach(name_); });
  }

  bool add() {
    const std::uint64_t least = common_.done;
    ++common_.begun;
    std::uint64_t previous = 0;
    if (const std::error_code error = worker_.queue.fetch_add(*region_, counter, 1, previous)) {
      if (worker_.queue.last_failure().outcome() == Outcome::not_applied) ++common_.refused;
      return passes(error);
    }
    ++common_.done;
    const std::uint64_t refused = common_.refused;
    const std::uint64_t most = common_.begun - refused - 1;
    if (previous < least || previous > most)
      throw Violation("the counter is " + to_string(previous) + ", and should be from " + to_string(least) +
                      " to " + to_string(most));
    if (common_.drawn[previous % common_.drawn.size()].exchange(previous + 1) == previous + 1)
      throw Violation("two increments have both found the counter at " + to_string(previous));
    worker_.count(*region_, atomic, sizeof previous);
    return true;
  }

  bool publish() {
    const std::size_t own = worker_.client;
    const Bytes bytes = record(++number_);
    Queue& queue = worker_.queue;
    for (const Operation& operation :
         {Operation::atomic(*region_, begun_at(own), Atomic::exchange, number_),
          Operation(Operation::put(*region_, record_at(own), bytes).fenced()),
          Operation(Operation::atomic(*region_, whole_at(own), Atomic::exchange, number_).fenced())}) {
      if (const std::error_code error = queue.prepare(operation))
        throw Violation("prepare: " + error.message());
    }
    queue.submit();
    std::array<Completion, 3> completions;
    if (queue.reap(completions, completions.size()) != completions.size())
      throw Violation("an operation has not ended");
    for (const Completion& completion : completions) {
      if (!passes(completion.error())) return false;
    }
    common_.published[own] = number_;
    return true;
  }

  bool read(std::size_t writer) {
    const std::uint64_t published = common_.published[writer];
    std::uint64_t whole = 0, begun = 0;
    if (!passes(worker_.queue.load(*region_, whole_at(writer), whole))) return false;
    const std::string what = "record " + to_string(whole) + " of " + std::string(clients[writer].name);
    if (whole < published)
      throw Violation(what + " shows, although " + to_string(published) + " has completed");
    const Bytes expected = whole != 0 ? record(whole) : Bytes(64);
    Bytes seen(expected.size());
    if (!passes(worker_.queue.get(*region_, record_at(writer), seen)) ||
        !passes(worker_.queue.load(*region_, begun_at(writer), begun)))
      return false;
    if (begun < whole) throw Violation(what + " is whole, and has not been begun");
    if (begun > whole) return true;
    expect_same(seen, expected, what);
    worker_.count(*region_, get, seen.size());
    return true;
  }

  bool passes(std::error_code error) {
    if (!error) return true;
    worker_.judge(error, *region_, marks_, true);
    if (error != Errc::lease_ended) return false;
    ++worker_.tally(*region_).lost;
    region_.reset();
    return false;
  }

  Worker& worker_;
  const std::string name_;
  Board::Common& common_;
  std::optional<Region> region_;
  Marks marks_;
  std::uint64_t number_ = 0;
};

}  // namespace

std::unique_ptr<Job> make_sharer(Worker& worker, std::size_t common) {
  return std::make_unique<Sharer>(worker, common);
}

}  // namespace weft::soak
