// A fabric with one block pool.
#pragma once

#include "tests/system/clients.hpp"
#include "tests/system/stores/site.hpp"

namespace weft::test {

/// Has 16 MiB in "memory", in a "directory" or on a "device".
struct BlockSite {
  explicit BlockSite(const std::string& medium, std::function<void()> before_exec = {})
      : agent(fabric.add_agent(
            {.memory = "", .config = pool_on(medium), .before_exec = std::move(before_exec)})) {}

  std::string pool_on(const std::string& medium) const {
    return pool_table("disks",
                      "kind = 'block'\n" +
                          (medium == "device"   ? "device = '" + zeroed_file(folder, "device", 18_MiB) + "'"
                           : medium == "memory" ? "size = '16M'"
                                                : "size = '16M'\ndirectory = '" + folder / "volumes" + "'"));
  }

  Region acquire(std::uint64_t size, const std::string& name = {}) const {
    return acquire_when_free(runtime, {.size = size,
                                       .block = true,
                                       .name = name,
                                       .lifetime = name.empty() ? Lifetime::held : Lifetime::kept});
  }

  TemporaryDirectory folder;
  Fabric fabric{{.lease_term = "10min"}};
  Daemon& agent;
  const Runtime runtime = client_of(fabric);
  Queue queue = runtime.queue();
};

}  // namespace weft::test
