#include "bench/sweep/sweep.hpp"

#include <algorithm>
#include <list>

#include "base/config.hpp"
#include "base/error.hpp"
#include "base/places.hpp"
#include "base/units.hpp"
#include "bench/harness/cores.hpp"
#include "bench/harness/private_fabric.hpp"
#include "bench/progress.hpp"
#include "bench/sweep/plan.hpp"

namespace weft::bench::sweep {
namespace {

constexpr std::uint64_t huge_page = 2_MiB;

std::string name_of(const Place& place) {
  if (!place.pool.empty()) return "pool=" + place.pool;
  return place.node ? fmt::format("node{}", *place.node) : std::string(base::name_of(place.tier));
}

/// Whose memory is measured, and from which cores.
class Supplier {
 public:
  Supplier(const base::Config& config, std::uint64_t most_bytes, bool blocks) : cores_(allowed_cores()) {
    if (!config.service.empty()) return;
    // What one point has released may not be free yet when the next starts, and a heap leases ahead.
    const std::uint64_t pool_bytes = base::round_up(2 * most_bytes + 256_MiB, huge_page);
    fabric_.emplace(pool_bytes, config.fabric.provider, choose_cores().servers, blocks ? pool_bytes : 0);
    // The servers' core is the last that a thread takes.
    if (cores_.size() > 2) std::rotate(cores_.begin() + 1, cores_.begin() + 2, cores_.end());
  }

  Runtime open(std::optional<Path> path) const {
    if (path == Path::nvme) path.reset();
    return fabric_ ? fabric_->open(path) : Runtime::open({.transport = path});
  }
  std::span<const int> cores() const { return cores_; }

 private:
  std::vector<int> cores_;
  std::optional<PrivateFabric> fabric_;
};

/// A site that is open.
struct Ground {
  Ground(const Supplier& supplier, const Place& place, std::optional<Path> path)
      : runtime(supplier.open(path)),
        stage{&runtime,
              place,
              {.block = path == Path::nvme, .tier = place.tier, .node = place.node, .pool = place.pool}} {
    const Region region = stage.acquire(1);
    if (path && region.path() != path)
      base::fail(Errc::no_path, "weft took the {} path: {}", base::name_of(region.path()),
                 region.path_reason());
    // Another pool may have another path.
    stage.request.pool = region.pool();
    site = {name_of(place), region.path(), region.pool(), region.path_reason()};
    if (region.node()) site.description += fmt::format("; on node {}", *region.node());
    if (region.page_size() != 0)
      site.description += fmt::format("; {} pages", base::format_size(region.page_size()));
  }
  Ground(const Ground&) = delete;
  Ground& operator=(const Ground&) = delete;

  Runtime runtime;
  Stage stage;
  Site site;
};

std::vector<std::optional<Path>> paths_for(const Options& options, const base::Config& config) {
  if (!options.paths.empty()) return {options.paths.begin(), options.paths.end()};
  if (options.tests.size() > 1) return {Path::mapped, Path::verbs, Path::fabric, Path::nvme};
  return {options.tests.front()->only_path ? options.tests.front()->only_path : config.transport};
}

/// One series on one ground.
struct Leg {
  const Plan* plan;
  const Ground* ground;
  const std::vector<Point>* points;
};

void leave_out(Report& report, const std::string& sentence) {
  if (std::ranges::count(report.left_out, sentence) == 0) report.left_out.push_back(sentence);
}

std::vector<Leg> legs_of(const std::vector<Plan>& plans, const std::list<Ground>& grounds,
                         const Options& options, Report& report) {
  std::vector<Leg> legs;
  for (const Plan& plan : plans) {
    for (const Ground& ground : grounds) {
      const Test& test = *plan.test;
      const Path path = ground.site.path;
      // Unless it is asked for, the nvme path is left to the test of blocks.
      if (test.only_path ? path != test.only_path : path == Path::nvme && options.paths.empty()) continue;
      for (const std::vector<Point>& points : plan.series) {
        const std::string& operation = points.front().operation;
        if (const auto objection = test.objection(operation, path); !objection.empty()) {
          leave_out(report, fmt::format("{} {} on the {} path, because {}", test.name, operation,
                                        base::name_of(path), objection));
        } else {
          legs.push_back({&plan, &ground, &points});
        }
      }
    }
  }
  if (legs.empty()) base::fail(Errc::unsupported, "cannot measure {}", report.left_out.back());
  return legs;
}

void run(const std::vector<Leg>& legs, Effort effort, std::span<const int> cores, Report& report) {
  std::size_t total = 0;
  for (const Leg& leg : legs) total += leg.points->size();
  Progress progress(total);
  for (const auto& [plan, ground, points] : legs) {
    for (const Point& point : *points) {
      const std::string step = fmt::format("{} {} on the {} path, {} {}", plan->test->name, point.operation,
                                           base::name_of(ground->site.path), plan->along->name,
                                           plan->along->text(point.*plan->along->axis));
      progress.begin(step);
      try {
        Row row{point, run_trial(plan->test->cast(ground->stage, point), point.depth, effort, cores)};
        if (&point == &points->front()) report.series.push_back({plan->test, plan->along, ground->site, {}});
        report.series.back().rows.push_back(std::move(row));
      } catch (const std::exception& error) {
        throw std::runtime_error(fmt::format("{}: {}", step, error.what()));
      }
    }
  }
}

}  // namespace

Region Stage::acquire_exactly(std::uint64_t size) const {
  Request sized = request;
  sized.size = size;
  return runtime->acquire(sized);
}

Region Stage::acquire(std::uint64_t size) const { return acquire_exactly(base::round_up(size, huge_page)); }

void measure(const Options& options, Report& report) {
  std::vector<Plan> plans;
  std::uint64_t most_bytes = 0;
  for (const Test* test : options.tests)
    most_bytes = std::max(most_bytes, plans.emplace_back(*test, options).most_bytes);
  const std::vector<Place> places =
      options.places.empty() ? std::vector<Place>(1) : base::parse_places(options.places);

  const base::Config config = base::load_config();
  const auto paths = paths_for(options, config);
  const Supplier supplier(config, most_bytes, std::ranges::count(paths, Path::nvme) > 0);
  report.service = config.service.empty() ? "a private fabric on this host's loopback"
                                          : "the service at " + config.service;
  report.clock_ns = clock_cost_ns();

  std::list<Ground> grounds;
  for (const Place& place : places) {
    for (const std::optional<Path> path : paths) {
      try {
        grounds.emplace_back(supplier, place, path);
      } catch (const Error& error) {
        if (paths.size() == 1 || !options.paths.empty()) throw;
        leave_out(report, fmt::format("the {} path{}: {}", base::name_of(*path),
                                      options.places.empty() ? "" : " to " + name_of(place), error.what()));
      }
    }
  }
  run(legs_of(plans, grounds, options, report), options.effort, supplier.cores(), report);
}

}  // namespace weft::bench::sweep
