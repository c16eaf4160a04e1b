#include "control/service/events/filter.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/resources.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

std::string_view prefix_of(std::string_view id) { return id.substr(0, id.find('.')); }
std::string_view key_of(std::string_view id) { return id.substr(id.rfind('.') + 1); }

template <class Test>
bool any(const std::vector<std::string>& entries, const Test& test) {
  return std::any_of(entries.begin(), entries.end(), test);
}

std::vector<std::string> bounded(const char* name, std::vector<std::string> entries) {
  if (entries.size() > Filter::max_entries ||
      any(entries, [](const std::string& entry) { return entry.size() > 512; }))
    refuse_value(name, fmt::format("at most {} entries of 512 bytes", Filter::max_entries));
  return entries;
}

}  // namespace

Filter Filter::of(const Fields& subscription) {
  const auto list = [&](const char* name) { return bounded(name, subscription.texts(name)); };
  Filter filter{list("RegistryPrefixes"), list("MessageIds"),
                list("ResourceTypes"),    bounded("OriginResources", subscription.links("OriginResources")),
                list("Severities"),       subscription.flag("SubordinateResources")};
  if (any(filter.severities,
          [](const std::string& one) { return one != "OK" && one != "Warning" && one != "Critical"; }))
    refuse_value("Severities", "OK, Warning or Critical");
  if (any(filter.message_ids, [](const std::string& id) { return id.find('.') == std::string::npos; }))
    refuse_value("MessageIds", "such as Weft.LeaseEnded");
  for (std::string& origin : filter.origins) {
    if (origin.ends_with('/')) origin.pop_back();
  }
  return filter;
}

Filter Filter::of_query(const std::string& text) {
  Filter filter;
  const std::map<std::string_view, std::vector<std::string>*> lists{{"RegistryPrefix", &filter.prefixes},
                                                                    {"MessageId", &filter.message_ids},
                                                                    {"ResourceType", &filter.types},
                                                                    {"OriginResource", &filter.origins}};
  std::vector<std::string> words(1);
  for (const char letter : text) {
    if (std::string_view(" +()'").find(letter) == std::string_view::npos) {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (!words.back().empty()) words.emplace_back();

  bool sound = words.size() % 4 == 0;
  for (std::size_t at = 0; sound && at < words.size(); at += 4) {
    const auto list = lists.find(words[at]);
    sound = list != lists.end() && words[at + 1] == "eq";
    if (!sound) break;
    const bool alike =
        at != 0 && (words[at - 4] == words[at] ||
                    (list->second <= &filter.message_ids && lists.at(words[at - 4]) <= &filter.message_ids));
    sound = at == 0 || (alike ? words[at - 1] == "or" : words[at - 1] == "and" && list->second->empty());
    list->second->push_back(words[at + 2]);
  }
  if (sound) return filter;
  throw Complaint(Errc::invalid_argument,
                  "$filter must be terms such as `RegistryPrefix eq Weft`, of MessageId, OriginResource, "
                  "RegistryPrefix or "
                  "ResourceType, with `or` between those of one kind and `and` between the kinds",
                  "QueryParameterValueError", {"$filter"});
}

bool Filter::passes(const Record& record) const {
  const std::string& id = record.message_id;
  const Record::Subject& subject = record.subject;
  const bool wanted = (prefixes.empty() && message_ids.empty()) ||
                      any(prefixes, [&](const std::string& prefix) { return prefix == prefix_of(id); }) ||
                      any(message_ids, [&](const std::string& one) {
                        return prefix_of(one) == prefix_of(id) && key_of(one) == key_of(id);
                      });
  return wanted &&
         (types.empty() || any(types, [&](const std::string& type) { return type == subject.type; })) &&
         (severities.empty() ||
          any(severities, [&](const std::string& one) { return one == record.severity; })) &&
         (origins.empty() || any(origins, [&](const std::string& origin) {
            return subordinates ? uri::within(subject.origin, origin) : subject.origin == origin;
          }));
}

Json Filter::json() const {
  return {{"RegistryPrefixes", prefixes}, {"MessageIds", message_ids},
          {"ResourceTypes", types},       {"OriginResources", links_to(origins)},
          {"Severities", severities},     {"SubordinateResources", subordinates}};
}

}  // namespace weft::control
