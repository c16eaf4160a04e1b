// Figures and columns of text, for a terminal or for Markdown.
#pragma once

#include "bench/results.hpp"

namespace weft::bench {

using Cells = std::vector<std::string>;

/// The first row is the head. `alignment` has an 'l' or an 'r' for each column.
std::string table(const std::vector<Cells>& rows, std::string_view alignment, Format format);

std::string three_digits(double value);
/// "8.20 us"
std::string time_text(double ns);

/// To standard output. Throws if that fails.
void print(const std::string& report);

}  // namespace weft::bench
