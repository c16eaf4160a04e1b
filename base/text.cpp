#include "base/text.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/units.hpp"

namespace weft::base {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replace = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replace, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  constexpr std::string_view spaces = " \t\r\n";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string folded(std::string_view text) {
  std::string word(trimmed(text));
  for (char& letter : word) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    if (letter == '-' || letter == ' ') letter = '_';
  }
  return word;
}

std::vector<std::string> words_of(std::string_view list) {
  constexpr std::string_view separators = ", \t\r\n";
  std::vector<std::string> words;
  std::set<std::string_view> seen;
  for (std::size_t start = 0;
       (start = list.find_first_not_of(separators, start)) != std::string_view::npos;) {
    const std::string_view word = list.substr(start, list.find_first_of(separators, start) - start);
    if (seen.insert(word).second) words.emplace_back(word);
    start += word.size();
  }
  return words;
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < ' ' || code == 0x7f) {
      shown += fmt::format("\\x{:02x}", code);
    } else {
      shown += letter;
    }
  }
  return shown;
}

std::string cited(std::string_view text) {
  constexpr std::size_t longest = 80;
  return fmt::format("`{}{}`", printable(text.substr(0, longest)), text.size() > longest ? "..." : "");
}

std::string_view nearest(std::string_view text, std::span<const std::string_view> words) {
  return *std::min_element(words.begin(), words.end(), [&](std::string_view a, std::string_view b) {
    return edit_distance(text, a) < edit_distance(text, b);
  });
}

std::string read_text_file(const std::string& file, std::size_t max_bytes) {
  const std::string action = "read " + printable(file);
  const Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!fd) fail_system(action);
  std::string text;
  std::array<char, 4096> block{};
  while (text.size() <= max_bytes) {
    const ssize_t count = ::read(fd.get(), block.data(), block.size());
    if (count == 0) return text;
    if (count < 0 && errno != EINTR) fail_system(action);
    if (count > 0) text.append(block.data(), count);
  }
  fail(Errc::limit_exceeded, "cannot {}: it is longer than {}", action, format_size(max_bytes));
}

}  // namespace weft::base
