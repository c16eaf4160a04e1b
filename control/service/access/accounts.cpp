#include "control/service/access/accounts.hpp"

#include "base/error.hpp"
#include "base/secret.hpp"
#include "control/service/access/tenants.hpp"
#include "control/service/web/patch.hpp"

namespace weft::control {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Account, role, tenant, enabled, password_hash, token_digest, revision)

namespace {

constexpr const char* first_account = "admin";
constexpr const char* service = "/redfish/v1/AccountService";
constexpr const char* role_collection = "/redfish/v1/AccountService/Roles";

const Role* role_named(const std::string& name) {
  const auto* const found = std::find_if(roles.begin(), roles.end(), [&](const Role& role) {
    return lower_case(role.name) == lower_case(name);
  });
  return found == roles.end() ? nullptr : found;
}

std::string role_in(const Fields& body, const std::string& tenant) {
  const Role* const role = role_named(body.text("RoleId"));
  if (role == nullptr) refuse_value("RoleId", "Administrator, Operator, ReadOnly or Agent");
  if (role->name == "Agent" && tenant != site_tenant)
    refuse_value("RoleId", fmt::format("other than Agent, outside the tenant {}", site_tenant));
  return std::string(role->name);
}

Json show_role(const Look& look) {
  const Role* const role = role_named(look.id);
  if (role == nullptr || role->name != look.id) return {};
  Json body = resource(look.path, "Role.v1_3_3", role->name);
  body.update({{"RoleId", role->name}, {"IsPredefined", true}, {"OemPrivileges", Json::array()}});
  for (const auto& [privilege, name] : {std::pair{login, "Login"},
                                        {configure_self, "ConfigureSelf"},
                                        {configure_components, "ConfigureComponents"},
                                        {configure_manager, "ConfigureManager"},
                                        {configure_users, "ConfigureUsers"},
                                        {enrol, "WeftAgent"}}) {
    if ((role->privileges & privilege) != 0)
      body[privilege == enrol ? "OemPrivileges" : "AssignedPrivileges"].push_back(name);
  }
  return body;
}

}  // namespace

Accounts::Accounts(Store& store, Journal& journal, Passwords& passwords, const std::string& admin_token)
    : journal_(journal), passwords_(passwords) {
  for (const auto& [name, document] : store.load(Store::Kind::account)) {
    const Account& account = accounts_[name] = parse_object(document).get<Account>();
    if (!account.token_digest.empty()) by_token_.emplace(account.token_digest, name);
  }
  accounts_.try_emplace(first_account, Account{"Administrator", site_tenant});
  set_token(first_account, digest_of(admin_token));
}

void Accounts::add_routes(Router& router, const Tenants& tenants) {
  router.show(service, [](const Look& look) {
    Json body = resource(look.path, "AccountService.v1_18_1", "Accounts");
    body.update({{"ServiceEnabled", true},
                 {"MinPasswordLength", Passwords::min_bytes},
                 {"MaxPasswordLength", Passwords::max_bytes},
                 {"AccountLockoutThreshold", 0},
                 {"Accounts", link_to(uri::accounts)},
                 {"Roles", link_to(role_collection)}});
    return body;
  });
  router.show(role_collection, [](const Look& look) {
    std::vector<std::string> paths(roles.size());
    std::transform(roles.begin(), roles.end(), paths.begin(),
                   [&](const Role& role) { return uri::child(look.path, role.name); });
    return View(look.path, "RoleCollection", paths);
  });
  router.show(uri::child(role_collection, "*"), show_role);

  const std::string member = uri::child(uri::accounts, "*");
  router.show(uri::accounts, [this](const Look& look) {
    const Account* const own = &accounts_.at(look.who.account);
    return collection_of(look, "ManagerAccountCollection", accounts_, [&](const Account& account) {
      return &account == own || manages(look.who, account);
    });
  });
  router.show(member, [this](const Look& look) { return visible(look) != nullptr ? show(look.id) : Json(); });
  router.add({"POST", uri::accounts, {configure_users}, [this, &tenants](const Visit& visit) {
                create(visit, tenants);
              }});
  router.add({"PATCH", member, {configure_self}, std::bind_front(&Accounts::change, this)});
  router.add({"DELETE", member, {configure_users}, std::bind_front(&Accounts::remove, this)});
  router.add({"POST",
              uri::action(member, "IssueToken"),
              {configure_self},
              std::bind_front(&Accounts::issue_token, this)});
}

Principal Accounts::principal(const std::string& name) const {
  const auto found = accounts_.find(name);
  if (found == accounts_.end() || !found->second.enabled) return {};
  return {name, found->second.tenant, role_named(found->second.role)->privileges};
}

Principal Accounts::holder_of(const std::string& token) const {
  const auto found = by_token_.find(digest_of(token));
  return found == by_token_.end() ? Principal() : principal(found->second);
}

bool Accounts::manages(const Principal& who, const Account& account) {
  return who.meets({configure_users}) && who.sees(account.tenant);
}

Account* Accounts::visible(const Look& look) {
  const auto found = accounts_.find(look.id);
  return found != accounts_.end() && (look.id == look.who.account || manages(look.who, found->second))
             ? &found->second
             : nullptr;
}

Json Accounts::show(const std::string& name) const {
  const Account& account = accounts_.at(name);
  const std::string path = uri::child(uri::accounts, name);
  Json body = resource(path, "ManagerAccount.v1_14_1", name);
  body.update(
      {{"UserName", name},
       {"Password", nullptr},
       {"RoleId", account.role},
       {"Enabled", account.enabled},
       {"Locked", false},
       {"AccountTypes", Json::array({"Redfish"})},
       {"Links", {{"Role", link_to(uri::child(role_collection, account.role))}}},
       {"Oem", weft_oem("ManagerAccount", {{"Tenant", account.tenant}, {"Revision", account.revision}})}});
  if (name != first_account)
    body["Actions"]["Oem"]["#Weft.IssueToken"]["target"] = uri::action(path, "IssueToken");
  return body;
}

void Accounts::create(const Visit& visit, const Tenants& tenants) {
  const Json json = visit.body();
  const Fields body(json);
  body.allow_only({"UserName", "Password", "RoleId", "Enabled", "Locked", "AccountTypes", "Name", "Oem"});
  body.oem_or_empty().allow_only({"Tenant"});
  const std::string name = body.identifier("UserName");
  const std::string tenant = body.oem_or_empty().text_or("Tenant", visit.who.tenant);
  if (!visit.who.sees(tenant)) refuse_privilege({configure_users, true});
  const Account wanted{role_in(body, tenant), tenant, !body.has("Enabled") || body.flag("Enabled")};

  const auto enter = [this, &tenants, name, wanted, reply = visit.reply](const std::string& hash) {
    tenants.require(wanted.tenant);
    if (accounts_.size() >= max_accounts)
      throw Complaint(Errc::names_full, fmt::format("the limit of {} accounts is reached", max_accounts),
                      "CreateLimitReachedForResource");
    const auto [entry, added] = accounts_.emplace(name, wanted);
    if (!added)
      throw Complaint(Errc::name_taken,
                      fmt::format("there is an account named {}; choose another name", name),
                      "ResourceAlreadyExists", {"ManagerAccount", "UserName", name});
    entry->second.password_hash = hash;
    save(name);
    reply(creation(show(name)));
  };
  body.has("Password") ? passwords_.hash(body.text("Password"), visit.reply, enter) : enter("");
}

void Accounts::change(const Visit& visit) {
  const Account& account = *visible(visit);
  const Json present = show(visit.id);
  const auto patch =
      visit.id == first_account
          ? std::make_shared<Patch>(visit, present, std::initializer_list<std::string_view>{"/Password"})
          : std::make_shared<Patch>(
                visit, present, std::initializer_list<std::string_view>{"/Password", "/RoleId", "/Enabled"});
  if ((patch->has("RoleId") || patch->has("Enabled")) && !manages(visit.who, account))
    refuse_privilege({configure_users});
  const std::string role = role_in(patch->result(), account.tenant);
  const bool enabled = patch->result().flag("Enabled");

  const auto apply = [=, this, revision = account.revision](const std::string& hash) {
    Account* const changed = visible(visit);
    if (changed == nullptr || changed->revision != revision)
      base::fail(Errc::stale_epoch, "the account has changed meanwhile; read it again");
    *changed = {role,
                changed->tenant,
                enabled,
                hash.empty() ? changed->password_hash : hash,
                changed->token_digest,
                revision + 1};
    if (!enabled || !hash.empty()) tell(visit, enabled ? Change::password : Change::disabled);
    save(visit.id);
    visit.reply(patch->response(show(visit.id)));
  };
  patch->has("Password") ? passwords_.hash(patch->result().text("Password"), visit.reply, apply) : apply("");
}

void Accounts::remove(const Visit& visit) {
  if (visit.id == first_account)
    throw Complaint(Errc::busy, "the account admin cannot be removed", "ResourceCannotBeDeleted");
  by_token_.erase(accounts_.extract(visit.id).mapped().token_digest);
  journal_.erase(Store::Kind::account, visit.id);
  tell(visit, Change::removed);
  visit.reply({204});
}

void Accounts::issue_token(const Visit& visit) {
  if (visible(visit) == nullptr) refuse_missing(visit.path);
  Fields(visit.body()).allow_only({});
  if (visit.id == first_account)
    base::fail(
        Errc::unsupported,
        "the token of admin is the file admin.token; remove that and restart the service for a new one");
  const std::string token = base::random_hex(32);
  const std::string before = accounts_.at(visit.id).token_digest;
  set_token(visit.id, digest_of(token));
  try {
    journal_.commit();
  } catch (const Error&) {
    // Or the account would have only a token that nobody has been told.
    set_token(visit.id, before);
    throw;
  }
  visit.reply(json_response({{"Token", token}}));
}

void Accounts::set_token(const std::string& name, const std::string& digest) {
  by_token_.erase(std::exchange(accounts_.at(name).token_digest, digest));
  if (!digest.empty()) by_token_[digest] = name;
  save(name);
}

void Accounts::tell(const Visit& visit, Change change) const {
  for (const auto& watcher : watchers) watcher(visit.id, change, visit.who.session);
}

void Accounts::save(const std::string& name) {
  journal_.put(Store::Kind::account, name, to_text(accounts_.at(name)));
}

}  // namespace weft::control
