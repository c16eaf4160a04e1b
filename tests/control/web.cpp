#include "tests/control/web.hpp"

#include "control/redfish/resources.hpp"

namespace weft::control {
namespace {

const Said& required(const Said& said) {
  if (!said.ok()) throw std::runtime_error(testing::PrintToString(said));
  return said;
}

}  // namespace

Json Said::at(const std::string& pointer) const {
  const Json::json_pointer place(pointer);
  return json.contains(place) ? json.at(place) : Json();
}

testing::AssertionResult refused(const Said& said, int status, const std::vector<std::string>& phrases) {
  const auto has = [&](const std::string& phrase) { return said.body.find(phrase) != std::string::npos; };
  if (said.status == status && !said.at("/error/@Message.ExtendedInfo/0/MessageId").is_null() &&
      std::all_of(phrases.begin(), phrases.end(), has))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << said;
}

Web::Web(base::Config config) : config_(std::move(config)), origin_(anonymous_origin(config_)) {
  origin_.token = config_.token;
}

Said Web::call(Call call) const {
  call.timeout = test::patience;
  Said said{caller_->wait(origin_, call), {}};
  if (Json::accept(said.body)) said.json = Json::parse(said.body);
  return said;
}

Said Web::send(const std::string& method, const std::string& path, const Json& body) const {
  Said said = call(
      {.method = method, .path = path, .body = body.is_null() ? "" : to_text(body), .once = method != "GET"});
  const std::string monitor = said.location;
  if (said.status == 202) {
    EXPECT_TRUE(test::eventually([&] { return (said = call({.path = monitor})).status != 202; }));
  }
  return said;
}

Said Web::compose(const char* type, const std::vector<Json>& stanzas) const {
  return send("POST", uri::compose,
              {{"RequestFormat", "Manifest"}, {"RequestType", type}, {"Manifest", {{"Stanzas", stanzas}}}});
}

std::string Web::create(const std::string& collection, const Json& body) const {
  return required(send("POST", collection, body)).location;
}

std::vector<std::string> Web::members(const std::string& collection) const {
  return Fields(required(get(collection)).json).links("Members");
}

Web Web::as(const std::string& account, const std::string& tenant, const std::string& role) const {
  if (!get(uri::child(uri::tenants, tenant)).ok()) create(uri::tenants, {{"Id", tenant}});
  const std::string path = create(
      uri::accounts, {{"UserName", account}, {"RoleId", role}, {"Oem", {{"Weft", {{"Tenant", tenant}}}}}});
  base::Config own = config_;
  own.token = required(send("POST", uri::action(path, "IssueToken"))).at("/Token");
  return Web(own);
}

Json stanza(const char* type, const std::string& id, Json request) {
  return {{"StanzaType", type}, {"StanzaId", id}, {"Request", std::move(request)}};
}

Json region_stanza(const std::string& name, const std::string& size, const Json& more) {
  Json oem = {{"Size", size}};
  oem.update(more);
  return stanza("ComposeResource", name, {{"Oem", {{"Weft", oem}}}});
}

Json system_stanza(const std::string& name, const std::vector<std::string>& blocks) {
  Json links = Json::array();
  for (const std::string& block : blocks) links.push_back(link_to(uri::child(uri::blocks, block)));
  return stanza("ComposeSystem", name, {{"Links", {{"ResourceBlocks", links}}}});
}

Json job_stanza(const std::string& name, const std::string& token, Json terms) {
  terms["TokenDigest"] = base::Token::derived_from(token).hex();
  return stanza("ComposeSystem", name, {{"Oem", {{"Weft", {{"Job", std::move(terms)}}}}}});
}

std::vector<std::string> region_names(Client& client) {
  std::vector<std::string> names;
  for (const LeaseInfo& lease : client.leases()) names.push_back(lease.name);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace weft::control
