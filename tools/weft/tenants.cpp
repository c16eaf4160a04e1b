// weft tenants, weft grant, weft revoke
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "tools/weft/redfish.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

Json json_of(const QuotaChange& quota) {
  Json sizes = Json::object();
  for (const auto& [name, limit] : {std::pair{"MemoryBytes", quota.memory},
                                    {"PersistentBytes", quota.persistent},
                                    {"BlockBytes", quota.block}}) {
    if (limit) sizes[name] = *limit ? Json(**limit) : Json();
  }
  return sizes;
}

void share(const Context& context, const char* action, const Json& body) {
  if (Fields(Redfish(context).send("POST", uri::action(uri::composition, action), body)).flag("Enforced"))
    return;
  base::fail(Errc::service_unavailable,
             "it is recorded, but the region's agent does not answer, and its holders keep their rights "
             "until that does; repeat the command to find out");
}

}  // namespace

Limit parse_quota(const std::string& text) {
  return base::folded(text) == "none" ? Limit() : base::parse_size(text);
}

void list_tenants(const Context& context) {
  Table table{"tenants",
              {{"NAME", "name"},
               {"REGIONS", "regions"},
               {"MEMORY", "memory_bytes"},
               {"OF", "memory_quota_bytes"},
               {"PERSISTENT", "persistent_bytes"},
               {"OF", "persistent_quota_bytes"},
               {"BLOCK", "block_bytes"},
               {"OF", "block_quota_bytes"}}};
  for (const Json& member : Redfish(context).members(uri::tenants)) {
    const Fields tenant(member);
    std::vector<Cell>& row = table.rows.emplace_back(
        std::vector{text_cell(tenant.text("Id")), number_cell(tenant.number("Regions"))});
    for (const char* kind : {"MemoryBytes", "PersistentBytes", "BlockBytes"}) {
      const Limit limit = tenant.object("Quota").optional_number(kind);
      row.insert(row.end(),
                 {size_cell(tenant.object("Used").number(kind)), limit ? size_cell(*limit) : Cell()});
    }
  }
  print_table(table, context.json);
}

void add_tenant(const Context& context, const std::string& name, const QuotaChange& quota) {
  Redfish(context).send("POST", uri::tenants, {{"Id", name}, {"Quota", json_of(quota)}});
}

void set_quota(const Context& context, const std::string& name, const QuotaChange& quota) {
  if (json_of(quota).empty())
    base::fail(Errc::invalid_argument, "there is nothing to set; give --memory, --persistent or --block");
  Redfish(context).send("PATCH", member_named(uri::tenants, name), {{"Quota", json_of(quota)}});
}

void remove_tenant(const Context& context, const std::string& name) {
  Redfish(context).send("DELETE", member_named(uri::tenants, name));
}

void grant(const Context& context, const std::string& region, const std::string& tenant, bool read_only) {
  share(context, "Grant", {{"Name", region}, {"Tenant", tenant}, {"ReadOnly", read_only}});
}

void revoke(const Context& context, const std::string& region, const std::string& tenant) {
  share(context, "Revoke", {{"Name", region}, {"Tenant", tenant}});
}

void release_of(const Context& context, const std::string& region, const std::string& tenant) {
  Redfish service(context);
  const Json chunk =
      service.send("POST", uri::action(uri::composition, "Find"), {{"Name", region}, {"Tenant", tenant}});
  service.send("DELETE", Fields(chunk).text("@odata.id"));
}

}  // namespace weft::cli
