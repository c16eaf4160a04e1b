// weft agents
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/weft/redfish.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

Table table_of(const std::vector<Json>& sources) {
  Table table{"agents",
              {{"ID", "id"},
               {"URL", "url"},
               {"KIND", "kind"},
               {"AVAILABLE", "available"},
               {"UNSETTLED", "unsettled"},
               {"POOLS", "pools"}}};
  for (const Json& member : sources) {
    const Fields source(member);
    table.rows.push_back({text_cell(source.text("Id")), text_cell(source.text("HostName")),
                          text_cell(source.oem().text("Kind")),
                          flag_cell(source.object("Status").text("State") == "Enabled"),
                          number_cell(source.oem().texts("Unsettled").size()),
                          text_cell(fmt::format("{}", fmt::join(source.oem().texts("Pools"), ",")))});
  }
  return table;
}

}  // namespace

void list_agents(const Context& context) {
  print_table(table_of(Redfish(context).members(uri::sources)), context.json);
}

void add_agent(const Context& context, const NewAgent& agent) {
  Redfish service(context);
  Json body = {{"HostName", base::trimmed(agent.url)}};
  if (!agent.login.user.empty())
    body.update({{"UserName", agent.login.user}, {"Password", read_password(agent.login, false)}});
  if (!agent.public_key.empty()) body["Oem"]["Weft"]["PublicKey"] = agent.public_key;
  if (!agent.account.empty()) body["Oem"]["Weft"]["Account"] = agent.account;
  print_record(table_of(std::vector(1, service.send("POST", uri::sources, body))), context.json);
}

void remove_agent(const Context& context, const std::string& agent) {
  Redfish service(context);
  std::vector<Json> sources = service.members(uri::sources);
  std::erase_if(sources, [&](const Json& source) {
    return agent.empty() || !(Fields(source).text("Id").starts_with(agent) || source.at("HostName") == agent);
  });
  if (sources.size() != 1)
    base::fail(Errc::not_found, "{} agents match {}; `weft agents` lists them", sources.size(),
               base::cited(agent));
  service.send("DELETE", Fields(sources.front()).text("@odata.id"));
}

}  // namespace weft::cli
