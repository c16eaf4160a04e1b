// The rules of Redfish that every server here follows: headers, URIs, methods and error bodies.
#pragma once

#include <exception>
#include <vector>

#include "control/redfish/http.hpp"
#include "control/redfish/json.hpp"

namespace weft::control {

/// An entry of @Message.ExtendedInfo. `message` is a key of the Base registry or a whole MessageId, and
/// `code` travels under Oem.Weft.
Json extended_info(std::string_view message, Errc code, const std::string& sentence,
                   const std::vector<std::string>& arguments = {});

/// A Redfish error with one of those.
Response refusal(int status, std::string_view message, Errc code, const std::string& sentence,
                 const std::vector<std::string>& arguments = {});

/// Throws the response, for `attempt` to send.
[[noreturn]] void refuse(Response response);
[[noreturn]] void refuse_credentials(
    const std::string& sentence =
        "the token is missing or wrong, or its session has ended; run `weft login`, or set WEFT_TOKEN or the "
        "header X-Auth-Token to one such as the service's admin.token");
[[noreturn]] void refuse_missing(const std::string& path);

Response response_to(const std::exception_ptr& thrown);

/// Replies with whatever `work` throws.
template <class Work>
void attempt(const Reply& reply, const Work& work) {
  try {
    work();
  } catch (...) {
    reply(response_to(std::current_exception()));
  }
}

/// Where a standard schema such as "Fabric.v1_4_0" or "Fabric_v1" is published, less the file's extension.
std::string schema_url(std::string_view name);

Response json_response(const Json& body, int status = 200);
/// For GET and HEAD. `allowed` lists the resource's methods.
Response resource_response(const Json& resource, const std::string& allowed);
/// 201, with the resource's URI.
Response created_response(const Json& resource);

/// The target without its query, its doubled slashes and its last slash.
std::string path_of(const Request& request);
/// Decoded, by name.
std::map<std::string, std::string> query_of(const Request& request);

/// Each of these refuses what breaks the rules.
void check_headers(const Request& request, std::string_view served_type = "application/json");
/// `allowed` is as in the Allow header: "GET, HEAD".
void check_method(const Request& request, const std::string& allowed);
/// No body counts as an empty object.
Json body_of(const Request& request);

}  // namespace weft::control
