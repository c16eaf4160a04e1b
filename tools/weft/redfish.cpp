#include "tools/weft/redfish.hpp"

#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/names.hpp"

namespace weft::cli {
namespace {

constexpr std::chrono::milliseconds poll_period{100};
constexpr std::size_t max_answer_bytes = 64U << 20;

}  // namespace

control::Answer Redfish::exchange(const control::Call& call) {
  const auto deadline = std::chrono::steady_clock::now() + timeout_;
  control::Answer answer = caller_.wait(origin_, call);
  // The replicas may be between two leaders.
  while (origin_.replicas && answer.unsent && answer.failure != control::Answer::Failure::untrusted &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(poll_period);
    answer = caller_.wait(origin_, call);
  }
  for (const std::string monitor = answer.header("location");
       answer.status == 202 && monitor.starts_with('/');) {
    std::this_thread::sleep_for(poll_period);
    answer = caller_.wait(origin_, {"GET", monitor, "", timeout_, max_answer_bytes});
    if (answer.status == 404 && answer.body.find(monitor) != std::string::npos)
      base::fail(Errc::service_unavailable,
                 "the service has restarted, and lost the task; see what is done, or try again");
  }
  if (!answer.ok()) throw control::error_of(answer, origin_.url);
  return answer;
}

Json Redfish::send(const std::string& method, const std::string& path, const Json& body) {
  const control::Call call{.method = method,
                           .path = path,
                           .body = body.is_null() ? "" : control::to_text(body),
                           .timeout = timeout_,
                           .max_answer_bytes = max_answer_bytes,
                           .once = method != "GET"};
  const std::string text = exchange(call).body;
  return text.empty() ? Json::object() : control::parse_object(text);
}

std::vector<Json> Redfish::members(const std::string& collection) {
  std::vector<Json> all;
  for (std::string link = collection + "?$expand=."; !link.empty();) {
    const Json page = get(link);
    for (const Fields& member : Fields(page).objects("Members")) all.push_back(member.json());
    link = Fields(page).text_or("Members@odata.nextLink", "");
  }
  return all;
}

std::string member_named(const char* collection, const std::string& name) {
  if (!control::is_identifier(name))
    base::fail(Errc::invalid_argument,
               "{} is not a name; use 1 to 64 letters, digits, dots, dashes and underscores",
               base::cited(name));
  return uri::child(collection, name);
}

}  // namespace weft::cli
