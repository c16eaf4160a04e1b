#include "allocator/failure.hpp"

#include <cstdarg>
#include <cstdio>

namespace weft::allocator {

void Failure::set(weft_status status, const char* format, ...) noexcept {
  decltype(sentence_) fresh;
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(fresh.data(), fresh.size(), format, arguments);
  va_end(arguments);
  sentence_ = fresh;
  status_ = status;
}

SizeText::SizeText(unsigned long long bytes) noexcept {
  constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  while (unit + 1 < units.size() && bytes >> (10 * (unit + 1)) != 0) ++unit;
  // In integers, because printf may allocate for a fraction.
  const unsigned long long whole = bytes >> (10 * unit);
  const unsigned long long tenths = (bytes - (whole << (10 * unit))) * 10 >> (10 * unit);
  if (tenths == 0) {
    std::snprintf(text_.data(), text_.size(), "%llu %s", whole, bytes == 1 ? "byte" : units[unit]);
  } else {
    std::snprintf(text_.data(), text_.size(), "%u.%u %s", static_cast<unsigned>(whole % 1024),
                  static_cast<unsigned>(tenths % 10), units[unit]);
  }
}

}  // namespace weft::allocator
