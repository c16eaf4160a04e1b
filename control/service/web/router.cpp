#include "control/service/web/router.hpp"

#include <fmt/format.h>

#include "base/secret.hpp"
#include "base/text.hpp"
#include "control/service/web/query.hpp"

namespace weft::control {
namespace {

bool matches(std::string_view pattern, std::string_view path, std::string& id) {
  for (std::size_t star = 0; (star = pattern.find('*')) != std::string_view::npos;) {
    if (!path.starts_with(pattern.substr(0, star)) || path.size() == star) return false;
    if (pattern.substr(star) == "**") return true;
    const std::size_t end = std::min(path.find('/', star), path.size());
    id = path.substr(star, end - star);
    path.remove_prefix(end);
    pattern.remove_prefix(star + 1);
  }
  return pattern == path;
}

/// Redfish compares weak tags as it does strong ones.
bool lists_tag(const std::string& header, std::string_view tag) {
  const auto opaque = [](std::string_view text) { return text.substr(text.starts_with("W/") ? 2 : 0); };
  const std::vector<std::string> tags = base::words_of(header);
  return std::any_of(tags.begin(), tags.end(),
                     [&](const std::string& one) { return one == "*" || opaque(one) == opaque(tag); });
}

std::string hash_of(const Json& value) { return '"' + base::Token::derived_from(to_text(value)).hex() + '"'; }

/// A countdown is no change, and so makes the tag a weak one.
std::string tag_of(const Json& resource) {
  const Json::json_pointer countdown("/Oem/Weft/ExpiresInMilliseconds");
  if (!resource.contains(countdown)) return hash_of(resource);
  Json steady = resource;
  steady[countdown] = 0;
  return "W/" + hash_of(steady);
}

Response with_tag(Response response, const Json& resource) {
  if (const auto tag = resource.find("@odata.etag"); tag != resource.end()) response.headers["ETag"] = *tag;
  return response;
}

}  // namespace

void Router::show(std::string pattern, Show show, Need need) {
  add({.method = "GET",
       .pattern = std::move(pattern),
       .need = need,
       .effect = Route::Effect::reads,
       .show = std::move(show)});
}

const Router::Route* Router::find(std::string_view method, Look& look) const {
  if (method == "HEAD") method = "GET";
  for (const Route& route : routes_) {
    if (route.method == method && matches(route.pattern, look.path, look.id) &&
        (!route.applies || route.applies(look)))
      return &route;
  }
  return nullptr;
}

View Router::view(const std::string& path, const Principal& who) const {
  Look look{path, who};
  const Route* const route = find("GET", look);
  return route != nullptr && route->show && who.meets(route->need) ? route->show(look) : View();
}

std::string Router::methods_at(Look look, bool shown) const {
  std::vector<std::string_view> methods;
  if (shown) methods = {"GET", "HEAD"};
  for (const char* method : {"POST", "PATCH", "DELETE"}) {
    if (find(method, look) != nullptr) methods.emplace_back(method);
  }
  return fmt::format("{}", fmt::join(methods, ", "));
}

void Router::serve(const Route* route, const Visit& visit) const {
  if (visit.who.account.empty() && (route == nullptr || route->need.privilege != no_privilege))
    refuse_credentials();
  if (!visit.who.job.empty() && route != nullptr && !route->for_jobs && route->need.privilege != no_privilege)
    refuse_job();
  check_headers(visit.request, route != nullptr ? route->served_type : "application/json");
  if (route == nullptr) {
    Look look = visit.look();
    const Route* const getter = find("GET", look);
    const bool shown = getter != nullptr && (!getter->show || !view(visit.path, visit.who).body.is_null());
    const std::string allowed = methods_at(look, shown);
    if (getter != nullptr ? !shown : allowed.empty()) refuse_missing(visit.path);
    return check_method(visit.request, allowed);
  }
  if (!visit.who.meets(route->need)) refuse_privilege(route->need);
  if (route->show) return get(*route, visit);
  if (route->method != "GET") Query::refuse_any(visit.request);
  if (route->method == "PATCH" || route->method == "DELETE") check_precondition(visit);
  route->handle(visit);
}

void Router::get(const Route& route, const Visit& visit) const {
  const Query query(visit.request);
  View found = route.show(visit);
  if (found.body.is_null()) refuse_missing(visit.path);
  if (!visit.who.job.empty() && query.expands()) refuse_job();
  const Json body =
      query.apply(std::move(found), [&](const std::string& path) { return view(path, visit.who); });
  Response response = with_tag(resource_response(body, methods_at(visit.look(), true)), body);
  if (response.headers.contains("ETag") && !query.expands() &&
      lists_tag(visit.request.header("if-none-match"), response.headers["ETag"])) {
    response.status = 304;
    response.body.clear();
  }
  visit.reply(response);
}

void Router::check_precondition(const Visit& visit) const {
  const View found = view(visit.path, visit.who);
  if (found.body.is_null()) refuse_missing(visit.path);
  const std::string expected = visit.request.header("if-match");
  if (expected.empty() || lists_tag(expected, tag_of(found.body))) return;
  refuse(refusal(412, "PreconditionFailed", Errc::stale_epoch,
                 "the resource has changed since that ETag was given; read it again"));
}

void refuse_privilege(Need need) {
  std::vector<std::string_view> able;
  for (const Role& role : roles) {
    if ((role.privileges & need.privilege) == need.privilege) able.push_back(role.name);
  }
  refuse(
      refusal(403, "InsufficientPrivilege", Errc::denied,
              fmt::format("this account may not do that; use one with the role {}{}", fmt::join(able, " or "),
                          need.site ? fmt::format(", of the tenant {}", site_tenant) : "")));
}

void refuse_job() {
  refuse(
      refusal(403, "InsufficientPrivilege", Errc::denied,
              "a job's token reaches only the job's own regions; attach to `memory` or `scratch`, or do this "
              "outside the job"));
}

Json tagged(Json resource) {
  if (resource.contains("@odata.id")) {
    std::string tag = tag_of(resource);
    resource["@odata.etag"] = std::move(tag);
  }
  return resource;
}

Response creation(Json resource) {
  resource = tagged(std::move(resource));
  return with_tag(created_response(resource), resource);
}

}  // namespace weft::control
