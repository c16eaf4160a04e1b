#include "bench/table.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace weft::bench {

std::string table(const std::vector<Cells>& rows, std::string_view alignment, Format format) {
  std::string text;
  if (format == Format::markdown) {
    for (const Cells& row : rows) {
      text += fmt::format("| {} |\n", fmt::join(row, " | "));
      if (&row != &rows.front()) continue;
      for (const char side : alignment) text += side == 'r' ? "|--:" : "|---";
      text += "|\n";
    }
    return text;
  }
  std::vector<std::size_t> widths(alignment.size());
  for (const Cells& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Cells& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += alignment[i] == 'r' ? fmt::format("{:>{}}  ", row[i], widths[i])
                                  : fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string three_digits(double value) {
  return fmt::format("{:.{}f}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

std::string time_text(double ns) {
  if (ns < 999.5) return three_digits(ns) + " ns";
  return ns < 999'500 ? three_digits(ns / 1e3) + " us" : three_digits(ns / 1e6) + " ms";
}

void print(const std::string& report) {
  if (std::fputs(report.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    base::fail_system("write the report");
}

}  // namespace weft::bench
