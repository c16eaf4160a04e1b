#include "tools/weft/report.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/units.hpp"
#include "tools/weft/files.hpp"

namespace weft::cli {
namespace {

using Json = nlohmann::ordered_json;

Json rows_as_json(const Table& table) {
  Json rows = Json::array();
  for (const auto& row : table.rows) {
    Json& object = rows.emplace_back();
    for (std::size_t i = 0; i < row.size(); ++i) {
      std::visit([&](const auto& value) { object[table.columns[i].key] = value; }, row[i].value);
    }
  }
  return rows;
}

std::string json_text(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

std::string aligned_text(const Table& table) {
  std::vector<std::vector<Cell>> lines(1);
  for (const Table::Column& column : table.columns) lines.front().push_back(text_cell(column.title));
  lines.insert(lines.end(), table.rows.begin(), table.rows.end());

  std::vector<std::size_t> widths(table.columns.size());
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].shown.size());
  }
  std::string text;
  for (const auto& line : lines) {
    for (std::size_t i = 0; i + 1 < line.size(); ++i)
      text += fmt::format("{:{}}  ", line[i].shown, widths[i]);
    text += line.back().shown + '\n';
  }
  return text;
}

}  // namespace

Cell text_cell(std::string_view text) {
  return text.empty() ? Cell{} : Cell{std::string(text), base::printable(text)};
}

Cell number_cell(std::optional<std::uint64_t> number, std::string_view unit) {
  return number ? Cell{*number, fmt::format("{}{}", *number, unit)} : Cell{};
}

Cell size_cell(std::uint64_t bytes) { return {bytes, bytes == 0 ? "0" : base::format_size(bytes)}; }

Cell flag_cell(bool set) { return {set, set ? "yes" : "no"}; }

void print_table(const Table& table, bool json) {
  write_stdout(json ? json_text(rows_as_json(table)) : aligned_text(table));
}

void print_record(const Table& table, bool json) {
  write_stdout(json ? json_text(rows_as_json(table).at(0)) : aligned_text(table));
}

void print_tables(const std::vector<Table>& tables, bool json) {
  Json object;
  std::string text;
  for (const Table& table : tables) {
    object[table.key] = rows_as_json(table);
    text += (text.empty() ? "" : "\n") + aligned_text(table);
  }
  write_stdout(json ? json_text(object) : text);
}

void tell(std::string_view message) noexcept {
  std::fprintf(stderr, "weft: %s\n", base::printable(message).c_str());
}

Progress::Progress(std::uint64_t total_bytes)
    : total_bytes_(total_bytes), wanted_(::isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (drawn_) std::fputs("\r\033[K", stderr);
}

void Progress::show(std::uint64_t done_bytes) {
  constexpr std::size_t width = 30;
  const auto now = std::chrono::steady_clock::now();
  if (!wanted_ || done_bytes >= total_bytes_ || (drawn_ && now - *drawn_ < std::chrono::milliseconds(100))) {
    return;
  }
  drawn_ = now;
  const std::uint64_t percent = done_bytes * 100 / total_bytes_;
  fmt::print(stderr, "\r[{:{}}] {:2}%  {} of {}\033[K", std::string(percent * width / 100, '#'), width,
             percent, base::format_size(done_bytes), base::format_size(total_bytes_));
}

}  // namespace weft::cli
