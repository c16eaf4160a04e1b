// A real Slurm of one node, on the loopback of a network namespace of its own. It needs no root.
#pragma once

#include "tests/support/files.hpp"
#include "tests/support/hosts.hpp"

namespace weft::test {

class Slurm {
 public:
  /// Throws if the namespace cannot be made.
  Slurm();

  /// Returns when the node takes jobs. `plugins` is the text of plugstack.conf. Throws if it never does.
  void start(const std::string& plugins = {});
  /// For one of its commands, such as srun.
  Command command(const std::vector<std::string>& argv) const;

 private:
  TemporaryDirectory folder_;
  Host host_;
  std::vector<Process> daemons_;
};

}  // namespace weft::test
