#include "runtime/heap_memory.hpp"

#include "allocator/host/memory.hpp"
#include "runtime/lease_memory.hpp"
#include "runtime/runtime.hpp"

namespace weft::runtime {
namespace {

class PrivateMemory final : public HeapMemory {
 public:
  PrivateMemory(Runtime& runtime, const std::string& plan) {
    allocator::Failure failure;
    if (!memory_.adopt(plan, failure)) throw Error(static_cast<Errc>(failure.status()), failure.sentence());
    if (!plan.empty() && !memory_.places()) {
      runtime.log_once(base::LogLevel::warning,
                       "heaps are not placed on NUMA nodes, because the process may not call mbind; a "
                       "container needs CAP_SYS_NICE");
    }
  }
  ~PrivateMemory() override { memory_.forget(); }

  allocator::Source& source() noexcept override { return memory_; }

 private:
  allocator::HostMemory memory_;
};

}  // namespace

std::unique_ptr<HeapMemory> HeapMemory::open(std::shared_ptr<Runtime> runtime, std::vector<Place> places,
                                             std::optional<Policy> policy) {
  const base::Topology& topology = base::Topology::host();
  const base::Config& config = runtime->config();
  const auto names_pool = [](const Place& place) { return !place.pool.empty(); };
  if (config.service.empty() && config.pools.empty() &&
      std::none_of(places.begin(), places.end(), names_pool))
    return std::make_unique<PrivateMemory>(*runtime, base::plan_for(topology, places, policy));

  base::Resolution resolution = base::resolve(topology, places, policy);
  // With nothing to choose between, the request leaves the node to the pool.
  if (topology.node_count() == 1 && resolution.policy == Policy::prefer) {
    for (base::Target& target : resolution.positions.front().targets) target.node.reset();
  }
  return open_lease_memory(std::move(runtime), std::move(resolution));
}

}  // namespace weft::runtime
