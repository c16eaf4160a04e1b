// Starts PEs as MPICH's mpiexec does, but each with a command of its own, and never kills one.
#pragma once

#include "tests/support/process.hpp"

namespace weft::test {

/// How each ended, by PE.
std::vector<Result> run_pes(const std::vector<Command>& commands);

}  // namespace weft::test
