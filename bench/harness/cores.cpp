#include "bench/harness/cores.hpp"

#include <sched.h>

#include <fstream>

#include "base/error.hpp"

namespace weft::bench {

std::vector<int> allowed_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) base::fail_system("list this process's cores");
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

Cores choose_cores() {
  const std::vector<int> cores = allowed_cores();
  return {cores[0], cores[cores.size() > 1 ? 1 : 0]};
}

bool pin_to(int core) noexcept {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  return sched_setaffinity(0, sizeof only, &only) == 0;
}

double contention() {
  double running_ns = 0;
  double waiting_ns = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running_ns >> waiting_ns;
  return waiting_ns > 0 ? waiting_ns / (running_ns + waiting_ns) : 0;
}

}  // namespace weft::bench
