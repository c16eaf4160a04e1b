// A fabric with memory and three NVMe targets.
#pragma once

#include "tests/tools/command.hpp"

namespace weft::test {

struct JobSite {
  explicit JobSite(FabricOptions options = {.lease_term = "10min", .environment = {{"WEFT_TIMEOUT", "60s"}}})
      : prefix(options.prefix), fabric(std::move(options)) {
    fabric.add_agent({.memory = "16M"});
    int targets = 0;
    for (const std::string block_size : {"512", "4096", "512"}) {
      fabric.add_agent({.memory = "",
                        .config = "[[pool]]\nkind = 'block'\nsize = '16M'\nblock_size = " + block_size +
                                  "\nname = 'disks" + std::to_string(++targets) + "'"});
    }
    pools_at_first = weft({"pools"}).out;
  }

  Command command(const std::vector<std::string>& words) const {
    Command made = weft_command(words, fabric.environment() + Environment{{"W", program("weft")}});
    made.argv.insert(made.argv.begin(), prefix.begin(), prefix.end());
    made.directory = folder.path();
    return made;
  }
  Result weft(const std::vector<std::string>& words) const { return run(command(words)); }

  bool is_as_it_was() const { return weft({"pools"}).out == pools_at_first; }

  std::vector<std::string> prefix;
  std::string pools_at_first;
  TemporaryDirectory folder;
  Fabric fabric;
};

}  // namespace weft::test
