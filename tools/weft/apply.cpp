// weft apply
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/http.hpp"
#include "control/redfish/request_json.hpp"
#include "tools/weft/files.hpp"
#include "tools/weft/redfish.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

constexpr std::size_t max_manifest_bytes = 1U << 20;

/// The file has a whole request of Compose, or only its manifest.
Json read_request(const std::string& file) {
  const std::string text = base::read_text_file(file == "-" ? "/dev/stdin" : file, max_manifest_bytes);
  try {
    const Json body = control::parse_request(text);
    Json request = {{"RequestFormat", "Manifest"}, {"RequestType", "Apply"}};
    request.update(body.contains("Manifest") || body.contains("ReservationId") ? body
                                                                               : Json{{"Manifest", body}});
    return request;
  } catch (const Error& error) {
    base::fail(Errc::malformed, "{} is no manifest: {}", file, error.what());
  }
}

/// What becomes of it, besides what the other columns say.
std::string details_of(const Fields& result) {
  const Fields oem = result.oem();
  std::vector<std::string> details = result.object_or_empty("Links").links("ResourceBlocks");
  std::transform(details.begin(), details.end(), details.begin(), uri::last_segment);
  const auto regions =
      std::erase_if(details, [](const std::string& block) { return block.starts_with("Regions."); });
  if (regions != 0) details.push_back(fmt::format("{} region{}", regions, regions == 1 ? "" : "s"));
  for (const std::string& name : oem.texts("Released")) details.push_back("releases " + name);
  for (const Fields& grant : oem.objects("Grants"))
    details.push_back(
        fmt::format("{} {}", grant.text("Tenant"), grant.flag("ReadOnly") ? "reads" : "writes"));
  return fmt::format("{}", fmt::join(details, ", "));
}

std::vector<Fields> stanzas_in(const Json& answer) {
  return Fields(answer).object("Manifest").objects("Stanzas");
}

Table changes_in(const Json& answer) {
  Table table{"stanzas",
              {{"STANZA", "stanza"},
               {"CHANGE", "change"},
               {"NAME", "name"},
               {"KIND", "kind"},
               {"SIZE", "size_bytes"},
               {"POOL", "pool"},
               {"DETAILS", "details"}}};
  for (const Fields& stanza : stanzas_in(answer)) {
    const Fields result = stanza.object("Response");
    const Fields oem = result.oem();
    table.rows.push_back({text_cell(stanza.text_or("StanzaId", "")),
                          text_cell(control::lower_case(oem.text("Change"))),
                          text_cell(result.text_or("Name", "")),
                          text_cell(result.has("SystemType") ? "system" : oem.text_or("Kind", "")),
                          oem.has("SizeBytes") ? size_cell(oem.number("SizeBytes")) : Cell(),
                          text_cell(oem.text_or("Pool", "")), text_cell(details_of(result))});
  }
  return table;
}

}  // namespace

void apply(const Context& context, const std::string& file, bool dry_run) {
  Json request = read_request(file);
  const std::string type = Fields(request).text("RequestType");
  Redfish service(context);
  if (type != "Preview" && (type != "Apply" || request.contains("ReservationId"))) {
    if (dry_run)
      base::fail(Errc::invalid_argument,
                 "a request that makes or uses a reservation has no dry run; leave out --dry-run");
    const Json done = service.send("POST", uri::compose, request);
    print_table(changes_in(done), context.json);
    if (type != "Apply")
      tell("it is only reserved; apply it with the ReservationId " + Fields(done).text("ReservationId"));
    return;
  }
  dry_run |= type == "Preview";
  request["RequestType"] = "Preview";
  Json answer = service.send("POST", uri::compose, request);
  std::size_t failures = 0;
  std::size_t changes = 0;
  for (const Fields& stanza : stanzas_in(answer)) {
    if (const Fields result = stanza.object("Response"); result.has("error")) {
      tell(result.object("error").text("message"));
      ++failures;
    } else if (result.oem().text("Change") != "None") {
      ++changes;
    }
  }
  if (failures != 0)
    base::fail(Errc::invalid_argument, "{} of {} stanzas cannot be applied, so nothing has changed", failures,
               stanzas_in(answer).size());

  if (!dry_run && changes != 0) {
    request["RequestType"] = "Apply";
    answer = service.send("POST", uri::compose, request);
  }
  print_table(changes_in(answer), context.json);
  if (changes == 0 || dry_run)
    tell(changes == 0 ? "nothing needs to change" : "this is a preview, so nothing has changed");
}

}  // namespace weft::cli
