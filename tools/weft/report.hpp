// What commands print: tables or JSON on stdout, messages and progress on stderr.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace weft::cli {

/// One value, as a script gets it and as a person reads it.
struct Cell {
  std::variant<std::nullptr_t, bool, std::uint64_t, std::string> value = nullptr;
  std::string shown = "-";
};

/// An empty text, like a missing number, is null.
Cell text_cell(std::string_view text);
Cell number_cell(std::optional<std::uint64_t> number, std::string_view unit = {});
Cell size_cell(std::uint64_t bytes);
Cell flag_cell(bool set);

struct Table {
  struct Column {
    const char* title;
    const char* key;  ///< in JSON
  };

  const char* key;  ///< in JSON, where it is one of several tables
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows{};
};

/// As JSON, an array of objects.
void print_table(const Table& table, bool json);
/// A table of one row. As JSON, an object.
void print_record(const Table& table, bool json);
/// As JSON, an object of arrays.
void print_tables(const std::vector<Table>& tables, bool json);

/// One line on stderr.
void tell(std::string_view message) noexcept;

/// A bar on stderr, if that is a terminal. The destructor clears it.
class Progress {
 public:
  explicit Progress(std::uint64_t total_bytes);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(std::uint64_t done_bytes);

 private:
  std::uint64_t total_bytes_;
  bool wanted_;
  std::optional<std::chrono::steady_clock::time_point> drawn_;
};

}  // namespace weft::cli
