// Reading what people type.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft::base {

/// Without white space or a byte-order mark around it.
std::string_view trimmed(std::string_view text) noexcept;

/// Trimmed and in lower case, with `-` and inner spaces as `_`: the form in which words are compared.
std::string folded(std::string_view text);

/// The different items of a list, between which stand commas or white space.
std::vector<std::string> words_of(std::string_view list);

/// With control characters escaped, so that it cannot forge a line or drive a terminal.
std::string printable(std::string_view text);

/// Printable, in backquotes and cut to a length that fits a message.
std::string cited(std::string_view text);

/// The word that the fewest edits make of `text`. `words` is not empty.
std::string_view nearest(std::string_view text, std::span<const std::string_view> words);

/// All of a small file. Throws, with Errc::limit_exceeded beyond `max_bytes`.
std::string read_text_file(const std::string& file, std::size_t max_bytes);

}  // namespace weft::base
