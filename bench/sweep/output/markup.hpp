#pragma once

#include <string>
#include <string_view>

namespace weft::bench::sweep {

/// The text as HTML, also within quotes.
inline std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    switch (letter) {
      case '&': html += "&amp;"; break;
      case '<': html += "&lt;"; break;
      case '>': html += "&gt;"; break;
      case '"': html += "&quot;"; break;
      default: html += letter;
    }
  }
  return html;
}

}  // namespace weft::bench::sweep
