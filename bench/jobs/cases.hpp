// Jobs that Open MPI's launcher starts: the libfabric provider and OpenSHMEM, each beside Open MPI's own.
#pragma once

#include "bench/target.hpp"

namespace weft::bench::jobs {

/// How a job of two processes is started.
enum class Setup { weft, shared_memory, ucx, weft_on_tcp, tcp, shmem, shmem_on_tcp, oshmem };

struct Entry {
  Setup setup;
  std::string work;  ///< as the worker knows it
};

struct Case {
  struct Rival {
    std::string name;
    Entry entry;
    std::optional<Target> target;
  };

  std::string name;
  Entry weft;
  std::vector<Rival> rivals;
};

std::vector<Case> all_cases();

/// Says in `found` why it leaves them out, if it does.
void keep_possible(std::vector<Case>& cases, Comparison& found);

/// A job is slow to start, so in each round one of each setup does all of its work.
void run_cases(const std::vector<Case>& cases, Comparison& found);

}  // namespace weft::bench::jobs
