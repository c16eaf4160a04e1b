#include "control/redfish/protocol.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "control/redfish/request_json.hpp"
#include "control/redfish/routes.hpp"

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
    case Errc::denied: return {403, "InsufficientPrivilege"};
    case Errc::not_found:
    case Errc::lease_ended: return {404, "GeneralError"};
    case Errc::busy: return {409, "ResourceInUse"};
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

std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char code = 0;
    const char* const digits = text.data() + at + 1;
    const bool escape = text[at] == '%' && at + 2 < text.size() &&
                        std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2;
    plain += escape ? static_cast<char>(code) : text[at];
    if (escape) at += 2;
  }
  return plain;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

[[noreturn]] void refuse_header(int status, const char* header, const std::string& sentence) {
  refuse(refusal(status, "HeaderInvalid", Errc::unsupported, sentence, {header}));
}

}  // namespace

Json extended_info(std::string_view message, Errc code, const std::string& sentence,
                   const std::vector<std::string>& arguments) {
  // A sentence names its cause, and then its cure.
  const std::size_t cure = sentence.rfind("; ");
  return {{"@odata.type", "#Message.v1_3_0.Message"},
          {"MessageId", fmt::format("{}{}", contains(message, ".") ? "" : "Base.1.22.", message)},
          {"Message", sentence},
          {"MessageArgs", arguments},
          {"MessageSeverity", "Critical"},
          {"Resolution", cure == std::string::npos ? "None." : sentence.substr(cure + 2)},
          {"Oem", weft_oem("Message", {{"Status", static_cast<int>(code)}})}};
}

Response refusal(int status, std::string_view message, Errc code, const std::string& sentence,
                 const std::vector<std::string>& arguments) {
  const Json details = extended_info(message, code, sentence, arguments);
  return json_response({{"error",
                         {{"code", details.at("MessageId")},
                          {"message", sentence},
                          {"@Message.ExtendedInfo", Json::array({details})}}}},
                       status);
}

void refuse(Response response) { throw Refused(std::move(response)); }

void refuse_credentials(const std::string& sentence) {
  Response response = refusal(401, "NoValidSession", Errc::denied, sentence);
  response.headers["WWW-Authenticate"] = R"(Basic realm="weft", charset="UTF-8")";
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
  } catch (const Complaint& complaint) {
    const Errc code = base::code_of(complaint);
    return refusal(status_and_message(code).first, complaint.message, code, complaint.what(),
                   complaint.arguments);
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

std::string schema_url(std::string_view name) {
  const auto is_family = [&](std::string_view family) { return name.starts_with(family); };
  const bool swordfish =
      std::ranges::any_of(std::array{"Capacity", "NVMeDomain", "StoragePool", "Volume"}, is_family);
  return fmt::format("http://redfish.dmtf.org/schemas/{}v1/{}", swordfish ? "swordfish/" : "", name);
}

Response resource_response(const Json& resource, const std::string& allowed) {
  Response response = json_response(resource);
  response.headers["Allow"] = allowed;
  // "#Fabric.v1_4_0.Fabric" is described by Fabric.v1_4_0.json. An agent chose the text, so it is checked.
  const std::string type = Fields(resource).text_or("@odata.type", "");
  const std::string schema = type.starts_with('#') ? type.substr(1, type.rfind('.') - 1) : "";
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_'; };
  if (schema.starts_with("Weft")) {
    response.headers["Link"] = fmt::format("<{}>; rel=describedby", uri::schema);
  } else if (!schema.empty() && schema.size() < max_quoted_bytes &&
             std::all_of(schema.begin(), schema.end(), plain)) {
    response.headers["Link"] = fmt::format("<{}.json>; rel=describedby", schema_url(schema));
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
  for (const char c : percent_decoded(std::string_view(request.target).substr(0, request.target.find('?')))) {
    if (c != '/' || !path.ends_with('/')) path += c;
  }
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::map<std::string, std::string> query_of(const Request& request) {
  std::map<std::string, std::string> values;
  const std::string_view target = request.target;
  for (std::size_t at = target.find('?'); at != std::string_view::npos;) {
    const std::size_t end = target.find('&', ++at);
    const std::string_view item = target.substr(at, end - at);
    const std::size_t equals = std::min(item.find('='), item.size());
    values[percent_decoded(item.substr(0, equals))] =
        percent_decoded(item.substr(std::min(equals + 1, item.size())));
    at = end;
  }
  return values;
}

void check_headers(const Request& request, std::string_view served_type) {
  if (const std::string version = request.header("odata-version"); !version.empty() && version != "4.0") {
    refuse_header(412, "OData-Version", "only OData-Version 4.0 is served");
  }
  const std::string accept = lower_case(request.header("accept"));
  const std::string family = std::string(served_type.substr(0, served_type.find('/'))) + "/*";
  if (!accept.empty() && !contains(accept, served_type) && !contains(accept, family) &&
      !contains(accept, "*/*"))
    refuse_header(406, "Accept", fmt::format("only {} is served here", served_type));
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
  return request.body.empty() ? Json::object() : parse_request(request.body);
}

}  // namespace weft::control
