#include "control/client/event_reader.hpp"

#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "base/text.hpp"
#include "control/redfish/names.hpp"
#include "control/redfish/routes.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_event_bytes = 1U << 20;

}  // namespace

Call EventReader::call(const std::string& query, std::chrono::nanoseconds timeout) {
  line_.clear();
  data_.clear();
  Call call{.path = uri::event_stream + query, .timeout = timeout, .on_data = [this](std::string_view bytes) {
              feed(bytes);
            }};
  if (is_identifier(last_id_)) call.headers = {"Last-Event-ID: " + last_id_};
  return call;
}

void EventReader::feed(std::string_view bytes) noexcept {
  for (const char letter : bytes) {
    try {
      if (letter == '\n') {
        read_line(std::exchange(line_, {}));
      } else if (line_.size() + data_.size() < max_event_bytes) {
        line_ += letter;
      }
    } catch (const std::exception& error) {
      base::log(base::LogLevel::warning, "an event of the service is skipped: {}", error.what());
    }
  }
}

void EventReader::read_line(std::string_view line) {
  line = base::trimmed(line);
  if (line.starts_with("id:")) id_ = base::trimmed(line.substr(3));
  if (line.starts_with("data:")) data_ += line.substr(5);
  if (!line.empty()) return;
  last_id_ = id_;
  if (data_.empty()) return;
  const Json event = parse_object(std::exchange(data_, {}));
  for (const Fields& record : Fields(event).objects("Events")) take_(record);
}

}  // namespace weft::control
