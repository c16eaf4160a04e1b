#include "control/redfish/request_json.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::control {
namespace {

/// The parser keeps only the last of two equal keys, so this reads the text, which is valid JSON.
void check_keys(std::string_view text) {
  struct Object {
    bool oem;
    std::set<std::string_view> keys{};
  };
  std::vector<Object> open;
  std::string_view last_string;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      const std::size_t start = ++at;
      while (text[at] != '"') at += text[at] == '\\' ? 2 : 1;
      last_string = text.substr(start, at - start);
    } else if (text[at] == '{') {
      open.push_back({last_string == "Oem"});
    } else if (text[at] == '}') {
      open.pop_back();
    } else if (text[at] == ':') {
      if (!open.back().keys.insert(last_string).second)
        base::fail(Errc::malformed, "an object has the property {} twice", base::cited(last_string));
      // Any other name there is another vendor's, and is passed over.
      if (open.back().oem && last_string != "Weft" && base::folded(last_string) == "weft")
        base::fail(Errc::malformed, "in Oem, write `Weft` for {}", base::cited(last_string));
    }
  }
}

}  // namespace

Json parse_request(std::string_view text) {
  Json request = parse_object(text);
  check_keys(text);
  return request;
}

}  // namespace weft::control
