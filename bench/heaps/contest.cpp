#include "bench/heaps/contest.hpp"

#include <map>
#include <span>

#include "base/error.hpp"
#include "base/units.hpp"
#include "bench/heaps/runners.hpp"

namespace weft::bench::heaps {
namespace {

using Kind = Job::Kind;

#ifdef WEFT_SANITIZED
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

/// What answers an allocator's calls, in words. Throws Errc::not_found if it is missing.
std::string identify(const Allocator& allocator, Cores cores) {
  return weigh(allocator, {Pattern::churn, 1, 8, 1}, false, cores).allocator.data();
}

std::vector<Timing> run_rounds(const std::vector<std::unique_ptr<Runner>>& runners, int rounds) {
  interleave(runners.size(), rounds, [&](std::size_t lane) { runners[lane]->take_turn(); });
  std::vector<Timing> timings;
  timings.reserve(runners.size());
  for (const auto& runner : runners) timings.push_back(runner->timing());
  return timings;
}

/// One job, and every allocator that the cases on it name.
class Contest {
 public:
  Contest(std::span<const Case> cases, const Testbed& testbed, Schedule schedule)
      : job_(cases.front().job), testbed_(&testbed), schedule_(schedule) {
    // A run of Python is as long as dozens of turns.
    if (job_.kind == Kind::python) schedule_.rounds = heat_rounds(schedule.rounds);
    for (const Case& row : cases) {
      enter(row.weft);
      for (const Rival& rival : row.rivals) enter(rival.who);
    }
    race();
  }

  CaseResult times(const Case& row) const {
    CaseResult result{row.name, {}, entrants_.at(row.weft).timing, {}};
    for (const auto& [who, target] : row.rivals) {
      const Entrant& rival = entrants_.at(who);
      result.rivals.push_back(judge(rival.allocator.name, target, result.weft, rival.timing));
    }
    return result;
  }

  /// By what factor the cost of an operation has risen.
  FigureResult growth(const Case& row) const {
    const auto factor = [&](const Entrant& entrant) {
      return Figure{entrant.allocator.name, paired_ratio(entrant.timing_at_base, entrant.timing),
                    entrant.timing.method};
    };
    FigureResult result{row.name, "cost of an operation", factor(entrants_.at(row.weft))};
    for (const Rival& rival : row.rivals) add(result, factor(entrants_.at(rival.who)), growth_target());
    return result;
  }

  std::vector<FigureResult> memory(const Case& row) {
    std::vector<FigureResult> results{resident(row, false)};
    if (job_.kind == Kind::python) return results;
    results.push_back(resident(row, true));
    if (row.weft == Who::weft_heap) results.push_back(leased(row));
    return results;
  }

 private:
  struct Entrant {
    Allocator allocator;
    Timing timing{};
    Timing timing_at_base{};  ///< of a tenfold job
    std::uint64_t peak_bytes = 0;
  };

  std::unique_ptr<Runner> start(const Allocator& allocator, bool at_base = false) {
    const Cores cores = testbed_->cores();
    if (job_.kind == Kind::python) return start_python(allocator, identify(allocator, cores), output_, cores);
    Workload workload = job_.workload;
    if (job_.kind == Kind::tenfold && !at_base) workload.live *= 10;
    return start_worker(allocator, workload, schedule_.turn / job_.pace, cores);
  }

  /// With the settings that win its heats.
  void enter(Who who) {
    if (entrants_.contains(who)) return;
    Allocator& allocator = entrants_.emplace(who, Entrant{allocator_of(who)}).first->second.allocator;
    if (allocator.tunings.empty()) return;

    std::vector<Allocator> settings{allocator};
    for (const Words& tuning : allocator.tunings) settings.emplace_back(allocator).tuning = tuning;
    std::vector<std::unique_ptr<Runner>> runners;
    runners.reserve(settings.size());
    for (const Allocator& setting : settings) runners.push_back(start(setting));
    allocator = settings[fastest(run_rounds(runners, heat_rounds(schedule_.rounds)))];
  }

  void race() {
    const bool tenfold = job_.kind == Kind::tenfold;
    std::vector<std::unique_ptr<Runner>> runners;
    for (const auto& [who, entrant] : entrants_) {
      runners.push_back(start(entrant.allocator));
      if (tenfold) runners.push_back(start(entrant.allocator, true));
    }
    testbed_->fabric().await_sleep();
    const auto timings = run_rounds(runners, schedule_.rounds);
    std::size_t lane = 0;
    for (auto& [who, entrant] : entrants_) {
      entrant.peak_bytes = runners[lane]->peak_bytes();
      entrant.timing = timings[lane++];
      if (tenfold) entrant.timing_at_base = timings[lane++];
    }
  }

  static void add(FigureResult& result, Figure rival, const std::optional<Target>& target) {
    const double ratio = rival.value / result.weft.value;
    const auto verdict = judge(target, result.weft.value, rival.value);
    result.rivals.push_back({std::move(rival), ratio, verdict});
  }

  /// Of a fresh worker, so that it does not depend on how many turns there were.
  Figure peak_of(const Allocator& allocator, bool write_every_page) {
    const std::string method = method_of(allocator);
    const auto [known, is_new] = peaks_.try_emplace({allocator.library + method, write_every_page});
    if (is_new) {
      const Greeting greeting = weigh(allocator, job_.workload, write_every_page, testbed_->cores());
      known->second = {allocator.name, static_cast<double>(greeting.peak_bytes), method,
                       static_cast<double>(greeting.baseline_bytes)};
    }
    return known->second;
  }

  Figure peak_of(Who who, bool write_every_page) {
    const Entrant& entrant = entrants_.at(who);
    if (job_.kind != Kind::python) return peak_of(entrant.allocator, write_every_page);
    return {entrant.allocator.name, static_cast<double>(entrant.peak_bytes), entrant.timing.method};
  }

  FigureResult resident(const Case& row, bool write_every_page) {
    FigureResult result{row.name, write_every_page ? "resident, every page written" : "resident",
                        peak_of(row.weft, write_every_page)};
    for (const Rival& rival : row.rivals) {
      const bool judged = rival.who == Who::mimalloc;
      add(result, peak_of(rival.who, write_every_page),
          judged ? std::optional(resident_target()) : std::nullopt);
      // What makes it faster also makes it larger, which must not flatter weft unseen.
      if (judged && job_.kind != Kind::python && !entrants_.at(rival.who).allocator.tuning.empty()) {
        add(result, peak_of(allocator_of(rival.who), write_every_page), {});
      }
    }
    return result;
  }

  FigureResult leased(const Case& row) {
    Allocator on_pool = allocator_of(row.weft);
    for (std::string& variable : testbed_->fabric().environment()) {
      on_pool.environment.push_back(std::move(variable));
    }
    const Greeting greeting = weigh(on_pool, job_.workload, true, testbed_->cores());
    FigureResult result{row.name,
                        "leased, every page written",
                        {on_pool.name, static_cast<double>(greeting.peak_heap_bytes), "leases from weftd"}};
    if (entrants_.contains(Who::mimalloc)) add(result, peak_of(Who::mimalloc, true), leased_target());
    return result;
  }

  Job job_;
  const Testbed* testbed_;
  Schedule schedule_;
  std::map<Who, Entrant> entrants_;
  std::map<std::pair<std::string, bool>, Figure> peaks_;
  std::string output_;  ///< Python's
};

}  // namespace

void keep_possible(std::vector<Case>& cases, Comparison& found) {
  if (sanitized && !cases.empty()) {
    found.left_out.emplace_back("the heap cases, because a sanitizer owns malloc; use the release build");
    cases.clear();
  }
  if (access(python, X_OK) != 0 &&
      std::erase_if(cases, [](const Case& row) { return row.job.kind == Kind::python; }) > 0) {
    found.left_out.push_back(fmt::format("heap python, because there is no {}; install python3", python));
  }

  std::map<Who, bool> known;
  const auto missing = [&](Who who) {
    const auto [entry, is_new] = known.try_emplace(who, false);
    if (!is_new) return entry->second;
    const Allocator allocator = allocator_of(who);
    try {
      identify(allocator, found.cores);
    } catch (const Error& error) {
      if (base::code_of(error) != Errc::not_found) throw;
      found.left_out.push_back(
          fmt::format("{}, because {}; {}", allocator.name, error.what(), allocator.source));
      entry->second = true;
    }
    return entry->second;
  };
  std::erase_if(cases, [&](const Case& row) { return missing(row.weft); });
  for (Case& row : cases) std::erase_if(row.rivals, [&](const Rival& rival) { return missing(rival.who); });
}

void run_cases(const std::vector<Case>& cases, bool with_memory, const Testbed& testbed, Progress& progress,
               Comparison& found) {
  std::optional<Contest> contest;
  for (auto row = cases.begin(), next_job = row; row != cases.end(); ++row) {
    progress.begin(row->name);
    try {
      if (row == next_job) {
        next_job = std::find_if(row, cases.end(), [&](const Case& other) { return other.job != row->job; });
        contest.emplace(std::span(row, next_job), testbed, found.schedule);
      }
      found.cases.push_back(contest->times(*row));
      if (row->job.kind == Kind::tenfold) {
        found.growth.push_back(contest->growth(*row));
      } else if (with_memory) {
        for (FigureResult& result : contest->memory(*row)) found.memory.push_back(std::move(result));
      }
    } catch (const Error& error) {
      base::fail(base::code_of(error), "{}: {}", row->name, error.what());
    }
  }
}

}  // namespace weft::bench::heaps
