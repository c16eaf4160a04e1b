// A series as a table for people.
#pragma once

#include "bench/sweep/report.hpp"
#include "bench/table.hpp"

namespace weft::bench::sweep {

/// "latency, get"
std::string title_of(const Series& series);
/// "mapped path to any, in pool dram"
std::string name_of(const Site& site);

std::string bandwidth_text(double bytes_per_s);
std::string rate_text(double per_s);

/// The head and the rows, with units in the cells.
std::vector<Cells> cells_of(const Series& series);

}  // namespace weft::bench::sweep
