// Columns of text, for a terminal or for Markdown.
#pragma once

#include "bench/results.hpp"

namespace weft::bench {

using Cells = std::vector<std::string>;

/// The first row is the head. `alignment` has an 'l' or an 'r' for each column.
std::string table(const std::vector<Cells>& rows, std::string_view alignment, Format format);

}  // namespace weft::bench
