#include "control/service/web/patch.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_messages = 32;

}  // namespace

Json merged(Json present, const Json& changes) {
  if (changes.is_object()) {
    if (!present.is_object()) present = Json::object();
    for (const auto& item : changes.items()) present[item.key()] = merged(present[item.key()], item.value());
    return present;
  }
  if (!changes.is_array()) return changes;
  Json elements = Json::array();
  for (std::size_t index = 0; index < changes.size(); ++index) {
    const Json before = present.is_array() && index < present.size() ? present[index] : Json();
    const Json after = changes[index] == Json::object() ? before : merged(before, changes[index]);
    if (!after.is_null()) elements.push_back(after);
  }
  return elements;
}

Patch::Patch(const Visit& visit, const Json& present, std::initializer_list<std::string_view> writable) {
  sort(visit.body(), Json::json_pointer(), present, writable);
  if (accepted_.empty()) {
    if (refused_.empty()) throw Complaint(Errc::invalid_argument, "the body changes nothing", "NoOperation");
    const Fields first(refused_.front());
    refuse(json_response({{"error",
                           {{"code", first.text("MessageId")},
                            {"message", first.text("Message")},
                            {"@Message.ExtendedInfo", refused_}}}},
                         400));
  }
  result_ = merged(present, accepted_);
}

void Patch::sort(const Json& changes, const Json::json_pointer& at, const Json& present,
                 std::initializer_list<std::string_view> writable) {
  for (const auto& item : changes.items()) {
    if (item.key().find('@') != std::string::npos) continue;
    const Json::json_pointer place = at / item.key();
    const std::string path = place.to_string();
    if (std::find(writable.begin(), writable.end(), path) != writable.end()) {
      accepted_[place] = item.value();
    } else if (item.value().is_object() &&
               std::any_of(writable.begin(), writable.end(),
                           [&](std::string_view one) { return uri::within(one, path); })) {
      sort(item.value(), place, present, writable);
    } else if (refused_.size() < max_messages) {
      const bool known = present.contains(place);
      refused_.push_back(extended_info(known ? "PropertyNotWritable" : "PropertyUnknown",
                                       Errc::invalid_argument,
                                       fmt::format("the property {} {}", base::cited(path.substr(1)),
                                                   known ? "cannot be changed here" : "is not known here"),
                                       {path.substr(1, 256)}));
    }
  }
}

Response Patch::response(Json resource) const {
  resource = tagged(std::move(resource));
  if (!refused_.empty()) resource["@Message.ExtendedInfo"] = refused_;
  Response response = json_response(resource);
  response.headers["ETag"] = resource.at("@odata.etag");
  return response;
}

}  // namespace weft::control
