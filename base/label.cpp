#include "base/label.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace weft::base {

using nlohmann::json;

std::string to_text(const Label& label) {
  json root{{"Version", Label::version}, {"Id", label.id},           {"Name", label.name},
            {"Tenant", label.tenant},    {"Request", label.request}, {"SizeBytes", label.size_bytes}};
  if (!label.secret.empty()) root["Secret"] = label.secret;
  return root.dump(-1, ' ', /*ensure_ascii=*/false, json::error_handler_t::replace);
}

Label parse_label(std::string_view text, std::string_view place) {
  try {
    const json root = json::parse(text);
    // A plain conversion would also take a negative number or a fraction.
    const auto whole = [&](const char* name) {
      return root.at(name).get_ref<const json::number_unsigned_t&>();
    };
    if (const std::uint64_t version = whole("Version"); version > Label::version) {
      fail(Errc::unsupported, "{} has version {}, and this weft reads {}; use a newer one", place, version,
           Label::version);
    }
    Label label{root.at("Id"),      root.at("Name"),    root.at("Tenant"),
                root.at("Request"), whole("SizeBytes"), root.value("Secret", "")};
    if (!label.id.empty() && !label.name.empty() && label.size_bytes != 0) return label;
  } catch (const json::exception&) {
  }
  fail(Errc::malformed, "{} is damaged", place);
}

std::string stand_in_name(std::string_view id) { return fmt::format("recovered-{}", id); }

}  // namespace weft::base
