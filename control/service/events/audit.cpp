#include "control/service/events/audit.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "control/service/web/root.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_argument_bytes = 512;
/// Of a request's body, these say what it was about, and are no secrets.
constexpr std::array telling_properties{"Name", "Tenant", "ReadOnly", "RequestType", "RoleId", "Enabled"};

}  // namespace

Audit::Audit(Store& store, Journal& journal, Router& router) : journal_(journal) {
  for (const auto& [id, document] : store.load(Store::Kind::audit)) {
    const Json json = parse_object(document);
    for (const Message* message : messages::own) {
      if (json.at("MessageId") == std::string(message->id))
        entries_[id] = {message,           json.at("MessageArgs"), json.at("Account"),
                        json.at("Tenant"), json.at("Address"),     json.at("Time")};
    }
  }

  for (const auto& [id, entry] : entries_) by_tenant_[entry.tenant].push_back(id);

  const std::string logs = uri::child(manager_path, "LogServices");
  const std::string log = uri::child(logs, "Audit");
  const std::string entries = uri::child(log, "Entries");
  router.show(logs, [log](const Look& look) { return View(look.path, "LogServiceCollection", {log}); });
  router.show(log, [entries](const Look& look) {
    Json body = resource(look.path, "LogService.v1_5_0", "Audit log");
    body.update({{"ServiceEnabled", true},
                 {"LogEntryType", "Event"},
                 {"MaxNumberOfRecords", capacity},
                 {"OverWritePolicy", "WrapsWhenFull"},
                 {"Entries", link_to(entries)}});
    return body;
  });
  router.show(entries, [this](const Look& look) {
    return collection_of(look, "LogEntryCollection", entries_,
                         [&](const Entry& entry) { return look.who.sees(entry.tenant); });
  });
  router.show(uri::child(entries, "*"), [this](const Look& look) {
    const auto found = entries_.find(look.id);
    return found != entries_.end() && look.who.sees(found->second.tenant) ? show(look, found->second)
                                                                          : Json();
  });
}

void Audit::note(const Principal& who, const std::string& address, const Message& message,
                 std::vector<std::string> arguments) {
  for (std::string& argument : arguments) argument = base::printable(argument.substr(0, max_argument_bytes));
  const std::string id =
      fmt::format("{:016}", entries_.empty() ? 1 : std::stoull(entries_.rbegin()->first) + 1);
  save(id, entries_[id] = {&message, std::move(arguments), who.account, who.tenant, address, date_time()});
  by_tenant_[who.tenant].push_back(id);
  if (entries_.size() > capacity) drop_one();
}

void Audit::note_request(const Principal& who, const Request& request, const Response& response) {
  std::string subject = response.status == 201 ? response.headers.at("Location") : path_of(request);
  if (response.status < 400 && !request.body.empty()) {
    const Json body = Json::parse(request.body, nullptr, false);
    for (const char* name : telling_properties) {
      if (!body.contains(name) || !body.at(name).is_primitive()) continue;
      const std::string value = to_text(body.at(name));
      if (value != R"("")") subject += fmt::format(" {}={}", name, value);
    }
  }
  note(who, request.peer, messages::request_served,
       {request.method, subject, std::to_string(response.status)});
}

/// The oldest of the tenant that has the most, so that a busy one cannot wipe out the others'.
void Audit::drop_one() {
  std::deque<std::string>& ids =
      std::max_element(by_tenant_.begin(), by_tenant_.end(), [](const auto& one, const auto& other) {
        return one.second.size() < other.second.size();
      })->second;
  journal_.put_lazily(Store::Kind::audit, ids.front(), std::nullopt);
  entries_.erase(ids.front());
  ids.pop_front();
}

void Audit::disown(const std::string& tenant) {
  for (auto& [id, entry] : entries_) {
    if (entry.tenant != tenant) continue;
    entry.tenant += " (removed)";
    save(id, entry);
  }
}

void Audit::save(const std::string& id, const Entry& entry) {
  journal_.put_lazily(Store::Kind::audit, id,
                      to_text({{"MessageId", entry.message->id},
                               {"MessageArgs", entry.arguments},
                               {"Account", entry.account},
                               {"Tenant", entry.tenant},
                               {"Address", entry.address},
                               {"Time", entry.time}}));
}

Json Audit::show(const Look& look, const Entry& entry) {
  Json body = resource(look.path, "LogEntry.v1_15_0", "Audit entry");
  body.update({{"EntryType", "Event"},
               {"Created", entry.time},
               {"Severity", entry.message->severity},
               {"MessageId", entry.message->id},
               {"MessageArgs", entry.arguments},
               {"Message", entry.message->with(entry.arguments)},
               {"Originator", entry.account},
               {"OriginatorType", "Redfish"},
               {"Oem", weft_oem("LogEntry", {{"Tenant", entry.tenant}, {"Address", entry.address}})}});
  return body;
}

}  // namespace weft::control
