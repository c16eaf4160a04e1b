#include "control/redfish/names.hpp"

#include <algorithm>
#include <boost/locale/utf.hpp>

#include "base/error.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_name_bytes = 255;
constexpr std::size_t max_identifier_bytes = 64;

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

const char* flaw_of(std::string_view name) {
  if (name.empty()) return "is empty";
  if (name.size() > max_name_bytes) return "is too long";
  if (name.front() == ' ' || name.back() == ' ') return "starts or ends with a space";
  namespace utf = boost::locale::utf;
  for (auto next = name.begin(); next != name.end();) {
    const utf::code_point point = utf::utf_traits<char>::decode(next, name.end());
    if (!utf::is_valid_codepoint(point)) return "is not UTF-8";
    if (point < 0x20 || (point >= 0x7f && point < 0xa0)) return "holds a control character";
  }
  return nullptr;
}

}  // namespace

void check_region_name(std::string_view name) {
  if (const char* flaw = flaw_of(name)) {
    base::fail(Errc::invalid_argument,
               "the name {}; a name is 1 to {} bytes of UTF-8, with no control character and no space at "
               "either end",
               flaw, max_name_bytes);
  }
}

void check_region_reference(std::string_view name) {
  const std::size_t slash = name.find('/');
  const bool qualified =
      slash < name.size() - 1 && is_identifier(name.substr(0, slash)) && name[slash + 1] != ' ';
  check_region_name(qualified ? name.substr(slash + 1) : name);
}

bool is_identifier(std::string_view text) noexcept {
  return !text.empty() && text.size() <= max_identifier_bytes && text.front() != '.' &&
         std::all_of(text.begin(), text.end(),
                     [](char c) { return is_alphanumeric(c) || c == '.' || c == '_' || c == '-'; });
}

}  // namespace weft::control
