#include "control/redfish/protocol.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_quoted_bytes = 256;

struct Refused : std::exception {
  explicit Refused(Response refusal) : response(std::move(refusal)) {}

  Response response;
};

std::pair<int, const char*> status_and_message(Errc code) {
  switch (code) {
    case Errc::malformed: return {400, "MalformedJSON"};
    case Errc::invalid_argument:
    case Errc::bad_configuration:
    case Errc::limit_exceeded:
    case Errc::unsupported: return {400, "GeneralError"};
    case Errc::denied: return {403, "AccessForbidden"};
    case Errc::not_found:
    case Errc::lease_ended: return {404, "GeneralError"};
    case Errc::name_taken:
    case Errc::no_path: return {409, "GeneralError"};
    case Errc::stale_epoch: return {412, "PreconditionFailed"};
    case Errc::service_unavailable: return {503, "OperationFailed"};
    case Errc::pool_full:
    case Errc::out_of_memory: return {507, "InsufficientStorage"};
    case Errc::quota_reached:
    case Errc::names_full: return {507, "CreateLimitReachedForResource"};
    default: return {500, "InternalError"};
  }
}

std::string query_of(const Request& request) {
  const std::size_t mark = request.target.find('?');
  return mark == std::string::npos ? "" : "&" + request.target.substr(mark + 1);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

[[noreturn]] void refuse_header(int status, const char* header, const std::string& sentence) {
  refuse(refusal(status, "HeaderInvalid", Errc::unsupported, sentence, {header}));
}

}  // namespace

Response refusal(int status, std::string_view message, Errc code, const std::string& sentence,
                 const std::vector<std::string>& arguments) {
  const std::string id = fmt::format("Base.1.22.{}", message);
  const Json details = {{"@odata.type", "#Message.v1_3_0.Message"},
                        {"MessageId", id},
                        {"Message", sentence},
                        {"MessageArgs", arguments},
                        {"MessageSeverity", "Critical"},
                        {"Oem", weft_oem("Message", {{"Status", static_cast<int>(code)}})}};
  return json_response(
      {{"error", {{"code", id}, {"message", sentence}, {"@Message.ExtendedInfo", Json::array({details})}}}},
      status);
}

void refuse(Response response) { throw Refused(std::move(response)); }

void refuse_credentials() {
  Response response =
      refusal(401, "NoValidSession", Errc::denied,
              "the token is missing or wrong; set WEFT_TOKEN, or the header X-Auth-Token, to the "
              "contents of the service's admin.token");
  response.headers["WWW-Authenticate"] = "X-Auth-Token realm=\"weft\"";
  refuse(std::move(response));
}

void refuse_missing(const std::string& path) {
  const std::string quoted = path.substr(0, max_quoted_bytes);
  refuse(refusal(404, "ResourceMissingAtURI", Errc::not_found, "there is nothing at " + quoted, {quoted}));
}

Response response_to(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Refused& refused) {
    return refused.response;
  } catch (const Error& error) {
    const auto [status, message] = status_and_message(base::code_of(error));
    if (status == 500) base::log(base::LogLevel::error, "{}", error.what());
    return refusal(status, message, base::code_of(error), error.what());
  } catch (const std::exception& error) {
    base::log(base::LogLevel::error, "a request failed: {}", error.what());
    return refusal(500, "InternalError", Errc::system, "weftd failed; its log says why");
  }
}

Response json_response(const Json& body, int status) { return {status, to_text(body)}; }

Response resource_response(const Json& resource, const std::string& allowed) {
  Response response = json_response(resource);
  response.headers["Allow"] = allowed;
  // "#Fabric.v1_4_0.Fabric" is described by Fabric.v1_4_0.json. An agent chose the text, so it is checked.
  const std::string type = Fields(resource).text_or("@odata.type", "");
  const std::string schema = type.starts_with('#') ? type.substr(1, type.rfind('.') - 1) : "";
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_'; };
  if (!schema.empty() && schema.size() < max_quoted_bytes &&
      std::all_of(schema.begin(), schema.end(), plain)) {
    response.headers["Link"] =
        fmt::format("<http://redfish.dmtf.org/schemas/v1/{}.json>; rel=describedby", schema);
  }
  return response;
}

Response created_response(const Json& resource) {
  Response response = json_response(resource, 201);
  response.headers["Location"] = Fields(resource).text("@odata.id");
  return response;
}

std::string path_of(const Request& request) {
  std::string path;
  for (const char c : std::string_view(request.target).substr(0, request.target.find('?'))) {
    if (c != '/' || !path.ends_with('/')) path += c;
  }
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::string query_value(const Request& request, std::string_view name) {
  const std::string query = query_of(request);
  const std::string key = fmt::format("&{}=", name);
  const std::size_t at = query.find(key);
  if (at == std::string::npos) return "";
  return query.substr(at + key.size(), query.find('&', at + 1) - at - key.size());
}

void check_headers(const Request& request) {
  if (const std::string version = request.header("odata-version"); !version.empty() && version != "4.0") {
    refuse_header(412, "OData-Version", "only OData-Version 4.0 is served");
  }
  const std::string accept = lower_case(request.header("accept"));
  if (!accept.empty() && !contains(accept, "application/json") && !contains(accept, "application/*") &&
      !contains(accept, "*/*")) {
    refuse_header(406, "Accept", "only application/json is served");
  }
  if (const std::string query = query_of(request); contains(query, "&$") || contains(query, "&%24")) {
    refuse(refusal(501, "QueryNotSupported", Errc::unsupported, "queries that start with $ are not offered"));
  }
}

void check_method(const Request& request, const std::string& allowed) {
  if (contains(", " + allowed + ",", " " + request.method + ",")) return;
  Response response =
      refusal(405, "OperationNotAllowed", Errc::unsupported, "this resource allows only " + allowed);
  response.headers["Allow"] = allowed;
  refuse(std::move(response));
}

Json body_of(const Request& request) {
  const std::string type = lower_case(request.header("content-type"));
  if (!type.empty() &&
      base::trimmed(std::string_view(type).substr(0, type.find(';'))) != "application/json") {
    refuse_header(415, "Content-Type", "send the body with Content-Type: application/json");
  }
  return parse_object(request.body);
}

}  // namespace weft::control
