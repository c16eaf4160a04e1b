#include "bench/heaps/cases.hpp"

#include <weft/types.hpp>

namespace weft::bench::heaps {
namespace {

using namespace std::chrono_literals;
using Kind = Job::Kind;

constexpr Job small{Kind::worker, {Pattern::churn, 1024, 256, 1'000'000}, 10ns};
constexpr Job mixed{Kind::worker, {Pattern::churn, 32768, 4_KiB, 1'000'000}, 50ns};
constexpr Job large{Kind::worker, {Pattern::churn, 512, 1_MiB, 20'000}, 400ns};
constexpr Job handoff{Kind::worker, {Pattern::handoff, 4096, 256, 1'000'000}, 25ns};

constexpr Job tenfold(Job job) {
  job.kind = Kind::tenfold;
  return job;
}

}  // namespace

std::vector<Case> all_cases() {
  const Rival mimalloc{Who::mimalloc, ratio(1)};
  std::vector<Case> cases;
  const auto add_faces = [&](const std::string& name, const Job& job, const std::vector<Rival>& rivals,
                             const std::vector<Rival>& rivals_of_malloc) {
    Case on_malloc{"heap " + name + ", malloc", job, Who::weft_run, rivals,
                   job.kind == Kind::worker && job.workload.pattern == Pattern::churn};
    on_malloc.rivals.insert(on_malloc.rivals.end(), rivals_of_malloc.begin(), rivals_of_malloc.end());
    cases.push_back(std::move(on_malloc));
    cases.push_back({"heap " + name + ", weft_malloc", job, Who::weft_heap, rivals});
  };

  const std::vector<Rival> others{{Who::jemalloc}, {Who::glibc}};
  add_faces("small churn", small, {mimalloc, {Who::memkind, ratio(3)}}, others);
  add_faces("mixed churn", mixed, {mimalloc, {Who::memkind}}, others);
  add_faces("large churn", large, {mimalloc, {Who::memkind}}, others);
  add_faces("producer and consumer", handoff, {mimalloc, {Who::memkind}}, others);
  cases.push_back({"heap python", {Kind::python}, Who::weft_run, {mimalloc, {Who::jemalloc}, {Who::glibc}}});
  add_faces("10x small churn", tenfold(small), {mimalloc}, {});
  add_faces("10x mixed churn", tenfold(mixed), {mimalloc}, {});
  return cases;
}

Target resident_target() { return within_times(1.1); }

Target leased_target() {
  return {"within 1.25x and a step", [](double leased, double resident) {
            return leased <= 1.25 * resident + std::max<double>(leased / 8, 2_MiB);
          }};
}

Target growth_target() { return ratio(1); }

}  // namespace weft::bench::heaps
