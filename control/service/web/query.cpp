#include "control/service/web/query.hpp"

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_selected = 64;

[[noreturn]] void refuse_parameter(const std::string& name, std::string_view rule) {
  throw Complaint(Errc::invalid_argument, fmt::format("{} must be {}", name, rule),
                  "QueryParameterValueError", {name});
}

std::size_t count_in(const std::string& name, std::string_view text) {
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end()) refuse_parameter(name, "a whole number, 0 or more");
  return count;
}

bool is_property_path(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_/.@").find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

bool is_link(const Json& value) {
  return value.is_object() && value.size() == 1 && value.contains("@odata.id");
}

/// Copies what a path such as Status/Health names. Through an array, it names a part of each element.
void copy_selected(const Json& from, Json& to, std::string_view path) {
  if (from.is_array()) {
    if (to.is_null()) to = std::vector(from.size(), Json::object());
    for (std::size_t index = 0; index < from.size(); ++index) copy_selected(from[index], to[index], path);
    return;
  }
  const std::size_t slash = path.find('/');
  const auto found = from.find(path.substr(0, slash));
  if (found == from.end()) return;
  if (slash == std::string_view::npos) {
    to[found.key()] = *found;
  } else if (found->is_structured()) {
    copy_selected(*found, to[found.key()], path.substr(slash + 1));
    if (to[found.key()].is_null()) to.erase(found.key());
  }
}

}  // namespace

Query::Query(const Request& request) {
  for (const auto& [name, value] : query_of(request)) {
    if (name == "$top") {
      top_ = count_in(name, value);
    } else if (name == "$skip") {
      skip_ = count_in(name, value);
    } else if (name == "$expand") {
      read_expand(value);
      carried_ += fmt::format("&$expand={}($levels={})", reach_, levels_);
    } else if (name == "$select") {
      selected_ = base::words_of(value);
      if (selected_.empty() || selected_.size() > max_selected ||
          !std::all_of(selected_.begin(), selected_.end(), is_property_path))
        refuse_parameter(name, fmt::format("1 to {} properties, as in Name,Status/Health", max_selected));
      for (const std::string& path : selected_)
        carried_ += (&path == selected_.data() ? "&$select=" : ",") + path;
    } else if (name == "after") {
      after_ = value;
    } else if (name == "only") {
      if (!value.empty()) refuse_parameter(name, "given without a value");
      only_ = true;
    } else if (name.starts_with('$')) {
      refuse(refusal(
          501, "QueryParameterUnsupported", Errc::unsupported,
          fmt::format("the query {} is not offered; use $expand, $select, $skip or $top", base::cited(name)),
          {name.substr(0, 256)}));
    }
  }
  if (only_ && (top_ || skip_ != 0 || !carried_.empty()))
    throw Complaint(Errc::invalid_argument, "`only` goes with no other query; leave one out",
                    "QueryCombinationInvalid");
}

void Query::refuse_any(const Request& request) {
  for (const auto& [name, value] : query_of(request)) {
    if (name.starts_with('$'))
      throw Complaint(Errc::invalid_argument, "only a GET takes a query", "QueryNotSupportedOnOperation");
  }
}

void Query::read_expand(const std::string& text) {
  constexpr std::string_view opening = "($levels=";
  const std::string rule =
      fmt::format("*, . or ~, and may go on with ($levels=N) for N from 1 to {}", max_expand_levels);
  if (text.find_first_of("*.~") != 0) refuse_parameter("$expand", rule);
  reach_ = text.front();
  const std::string_view rest = std::string_view(text).substr(1);
  if (rest.empty()) {
    levels_ = 1;
  } else if (rest.size() == opening.size() + 2 && rest.starts_with(opening) && rest.ends_with(')')) {
    levels_ = static_cast<unsigned>(rest[opening.size()] - '0');
  }
  if (levels_ == 0 || levels_ > max_expand_levels) refuse_parameter("$expand", rule);
}

Json Query::apply(View view, const Fetch& fetch) const {
  if (!view.members && (top_ || skip_ != 0 || only_)) {
    throw Complaint(Errc::invalid_argument, "$skip, $top and only are for collections",
                    "QueryNotSupportedOnResource");
  }
  if (only_ && view.members->size() == 1) return Query().page(fetch(view.members->front()));
  Json body = page(std::move(view));
  std::size_t count = 0;
  if (expands()) expand(body, false, levels_, fetch, count);
  return selected_.empty() ? body : select(body);
}

/// The next page starts after a member, so none is missed when earlier ones go meanwhile.
Json Query::page(View view) const {
  if (!view.members) return tagged(std::move(view.body));
  std::vector<std::string>& all = *view.members;
  std::sort(all.begin(), all.end());
  auto first = std::upper_bound(all.begin(), all.end(), after_);
  first += static_cast<std::ptrdiff_t>(std::min<std::size_t>(skip_, all.end() - first));
  const std::size_t wanted = std::min<std::size_t>(top_.value_or(SIZE_MAX), all.end() - first);
  const std::vector<std::string> members(first,
                                         first + static_cast<std::ptrdiff_t>(std::min(wanted, page_size)));
  view.body["Members"] = links_to(members);
  view.body["Members@odata.count"] = all.size();
  if (wanted > page_size) {
    view.body["Members@odata.nextLink"] =
        fmt::format("{}?after={}{}{}", Fields(view.body).text("@odata.id"), members.back(),
                    top_ ? fmt::format("&$top={}", wanted - page_size) : "", carried_);
  }
  return tagged(std::move(view.body));
}

void Query::expand(Json& value, bool in_links, unsigned levels, const Fetch& fetch,
                   std::size_t& count) const {
  if (!is_link(value)) {
    if (!value.is_structured()) return;
    for (const auto& item : value.items())
      expand(item.value(), in_links || item.key() == "Links", levels, fetch, count);
    return;
  }
  if (reach_ == (in_links ? '.' : '~')) return;
  if (++count > max_expansions) {
    refuse(refusal(507, "InsufficientStorage", Errc::limit_exceeded,
                   fmt::format("that would expand more than {} links; ask for fewer levels, or add $top",
                               max_expansions)));
  }
  View target = fetch(Fields(value).text("@odata.id"));
  if (target.body.is_null()) return;
  value = Query().page(std::move(target));
  if (levels > 1) expand(value, false, levels - 1, fetch, count);
}

/// Of a collection, it selects from the members.
Json Query::select(const Json& body) const {
  Json chosen = Json::object();
  for (const auto& item : body.items()) {
    if (item.key().find("@odata.") != std::string::npos) chosen[item.key()] = item.value();
  }
  for (const std::string& path : selected_) copy_selected(body, chosen, path);
  if (body.contains("Members@odata.count") && !chosen.contains("Members")) {
    chosen["Members"] = Json::array();
    for (const Json& member : body.at("Members")) chosen["Members"].push_back(select(member));
  }
  return chosen;
}

}  // namespace weft::control
