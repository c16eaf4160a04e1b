#include "control/service/access/tenants.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/service/web/patch.hpp"

namespace weft::control {
namespace {

constexpr Need site_administrator{configure_users, true};

Json json_of(const Quota& sizes) {
  const auto or_null = [](std::optional<std::uint64_t> bytes) { return bytes ? Json(*bytes) : Json(); };
  return {{"MemoryBytes", or_null(sizes.memory)},
          {"PersistentBytes", or_null(sizes.persistent)},
          {"BlockBytes", or_null(sizes.block)}};
}

Quota quota_in(const Fields& tenant) {
  const Fields sizes = tenant.object_or_empty("Quota");
  sizes.allow_only({"MemoryBytes", "PersistentBytes", "BlockBytes"});
  return {sizes.optional_number("MemoryBytes"), sizes.optional_number("PersistentBytes"),
          sizes.optional_number("BlockBytes")};
}

}  // namespace

Tenants::Tenants(Store& store, Journal& journal, Ledger& ledger, Router& router)
    : journal_(journal), ledger_(ledger) {
  tenants_[site_tenant] = {};
  for (const auto& [name, document] : store.load(Store::Kind::tenant))
    ledger_.set_quota(name, tenants_[name] = quota_in(Fields(parse_object(document))));

  const std::string member = uri::child(uri::tenants, "*");
  router.show(uri::tenants, [this](const Look& look) {
    View view = collection_of(look, "TenantCollection", tenants_, [&](const Quota& one) {
      return look.who.oversees() || &one == &tenants_.at(look.who.tenant);
    });
    view.body["@odata.type"] = "#Weft.v1_0_0.TenantCollection";
    return view;
  });
  router.show(member, [this](const Look& look) {
    return tenants_.contains(look.id) && look.who.sees(look.id) ? show(look.id) : Json();
  });
  router.add({"POST", uri::tenants, site_administrator, std::bind_front(&Tenants::create, this)});
  router.add({"PATCH", member, site_administrator, [this](const Visit& visit) {
                Json own = show(visit.id);
                own["Quota"] = json_of(tenants_.at(visit.id));
                const Patch patch(visit, own, {"/Quota"});
                save(visit.id, quota_in(patch.result()));
                visit.reply(patch.response(show(visit.id)));
              }});
  router.add({"DELETE", member, site_administrator, std::bind_front(&Tenants::remove, this)});
}

void Tenants::require(const std::string& name) const {
  if (!tenants_.contains(name))
    base::fail(Errc::invalid_argument, "there is no tenant named {}; `weft tenants` lists them",
               base::cited(name));
}

void Tenants::require_grantee(const std::string& owner, const std::string& name) const {
  require(name);
  if (name == owner) base::fail(Errc::invalid_argument, "the region is {}'s own; name another tenant", name);
}

Json Tenants::show(const std::string& name) const {
  const Charge charge = ledger_.charge_of(name);
  Json body = resource(uri::child(uri::tenants, name), "Weft.v1_0_0", name);
  body.update(
      {{"@odata.type", "#Weft.v1_0_0.Tenant"},
       {"Quota", json_of(charge.quota)},
       {"Used", json_of({charge.used_bytes.memory, charge.used_bytes.persistent, charge.used_bytes.block})},
       {"Regions", charge.chunks}});
  if (const auto key = partition_of(name)) body["PartitionKey"] = *key;
  return body;
}

void Tenants::create(const Visit& visit) {
  const Json json = visit.body();
  const Fields body(json);
  body.allow_only({"Id", "Name", "Quota"});
  const std::string name = body.identifier(body.has("Id") ? "Id" : "Name");
  if (tenants_.contains(name))
    throw Complaint(Errc::name_taken, fmt::format("there is a tenant named {}; choose another name", name),
                    "ResourceAlreadyExists", {"Tenant", "Id", name});
  if (tenants_.size() >= max_tenants)
    throw Complaint(Errc::names_full, fmt::format("the limit of {} tenants is reached", max_tenants),
                    "CreateLimitReachedForResource");
  save(name, quota_in(body));
  visit.reply(creation(show(name)));
}

void Tenants::remove(const Visit& visit) {
  for (const auto& claim : claims) {
    if (const char* const held = claim(visit.id))
      base::fail(Errc::busy, "the tenant {} still has {}; remove those first", visit.id, held);
  }
  for (const auto& forget : on_removal) forget(visit.id);
  ledger_.set_quota(visit.id, {});
  tenants_.erase(visit.id);
  journal_.erase(Store::Kind::tenant, visit.id);
  visit.reply({204});
}

void Tenants::save(const std::string& name, const Quota& quota) {
  ledger_.set_quota(name, tenants_[name] = quota);
  journal_.put(Store::Kind::tenant, name, to_text({{"Quota", json_of(quota)}}));
}

}  // namespace weft::control
