#include "bench/harness/race.hpp"

#include "base/error.hpp"
#include "bench/harness/patience.hpp"
#include "bench/harness/statistics.hpp"

namespace weft::bench {
namespace {

// Reading the clock takes some 25 ns, which is under 1% of this.
constexpr double min_sample_ns = 4000;
constexpr std::size_t min_samples_per_turn = 3;

/// An entry and what its turns have shown.
class Lane {
 public:
  explicit Lane(const Entry& entry) : entry_(&entry) {}

  void take_turn(Memory memory, std::uint64_t seed, std::chrono::nanoseconds length) {
    stop_if_interrupted();
    const Expectation expectation(entry_->work, memory, seed);
    if (entry_->target != nullptr) entry_->target->thaw();
    entry_->before_turn();

    // One operation on fresh bytes: an entry that returns before they land fails here.
    entry_->run(1);
    check(expectation);
    if (batch_ == 0) calibrate();
    time(batch_);

    std::vector<double> samples;
    for (const auto end = Clock::now() + length;
         samples.size() < min_samples_per_turn || Clock::now() < end;) {
      samples.push_back(time(batch_) / static_cast<double>(batch_));
    }
    check(expectation);
    if (entry_->target != nullptr) entry_->target->freeze();

    tally_.add(Distribution(samples).median(), samples);
  }

  Timing timing() const { return tally_.timing(entry_->carrier, entry_->method, batch_, checks_); }

 private:
  double time(std::size_t times) const {
    const auto start = Clock::now();
    entry_->run(times);
    return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
  }

  void calibrate() {
    // The least of three, because an interruption makes any batch look long enough.
    batch_ = 1;
    while (std::min({time(batch_), time(batch_), time(batch_)}) < min_sample_ns) batch_ *= 2;
  }

  void check(const Expectation& expectation) {
    entry_->before_check();
    if (!expectation.met()) {
      base::fail(Errc::malformed, "wrong bytes after {}, carried by {}", entry_->method, entry_->carrier);
    }
    ++checks_;
  }

  const Entry* entry_;
  std::size_t batch_ = 0;
  std::size_t checks_ = 0;
  Tally tally_;
};

}  // namespace

void Tally::add(double round_ns, const std::vector<double>& samples_ns) {
  rounds_.push_back(round_ns);
  samples_.insert(samples_.end(), samples_ns.begin(), samples_ns.end());
}

Timing Tally::timing(std::string carrier, std::string method, std::size_t batch, std::size_t checks) const {
  const Distribution rounds(rounds_);
  return {.carrier = std::move(carrier),
          .method = std::move(method),
          .median_ns = rounds.median(),
          .spread = rounds.spread(),
          .p99_ns = Distribution(samples_).percentile(99),
          .samples = samples_.size(),
          .batch = batch,
          .checks = checks,
          .rounds_ns = rounds_};
}

void interleave(std::size_t lanes, int rounds, const std::function<void(std::size_t lane)>& take_turn) {
  for (int round = 0; round < rounds; ++round) {
    // The first place moves on, so that nobody always runs on a cold or on a warm machine.
    for (std::size_t place = 0; place < lanes; ++place) take_turn((round + place) % lanes);
  }
}

std::size_t fastest(const std::vector<Timing>& heats) {
  const auto faster = [](const Timing& a, const Timing& b) { return a.median_ns < b.median_ns; };
  return std::min_element(heats.begin(), heats.end(), faster) - heats.begin();
}

double paired_ratio(const Timing& weft, const Timing& rival) {
  std::vector<double> ratios(weft.rounds_ns.size());
  std::transform(rival.rounds_ns.begin(), rival.rounds_ns.end(), weft.rounds_ns.begin(), ratios.begin(),
                 std::divides<>());
  return Distribution(std::move(ratios)).median();
}

std::vector<Timing> race(const std::vector<std::vector<Entry>>& competitors, Memory memory, Schedule schedule,
                         const std::function<void()>& clear_cores) {
  std::uint64_t seed = 0;
  const auto run_rounds = [&](std::vector<Lane> lanes, int rounds) {
    interleave(lanes.size(), rounds, [&](std::size_t lane) {
      clear_cores();
      lanes[lane].take_turn(memory, ++seed, schedule.turn);
    });
    std::vector<Timing> timings;
    timings.reserve(lanes.size());
    for (const Lane& lane : lanes) timings.push_back(lane.timing());
    return timings;
  };

  std::vector<Lane> finalists;
  for (const auto& entries : competitors) {
    std::size_t best = 0;
    if (entries.size() > 1) {
      best = fastest(run_rounds({entries.begin(), entries.end()}, heat_rounds(schedule.rounds)));
    }
    finalists.emplace_back(entries.at(best));
  }
  return run_rounds(std::move(finalists), schedule.rounds);
}

}  // namespace weft::bench
