// Reading the service's stream of server-sent events.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "control/redfish/json.hpp"

namespace weft::control {

class EventReader {
 public:
  /// It gets each record of each Event. What it throws is logged.
  explicit EventReader(std::function<void(const Fields& record)> take) noexcept : take_(std::move(take)) {}

  /// A call that opens the stream, after the last event that was read, and feeds this reader.
  Call call(const std::string& query, std::chrono::nanoseconds timeout);

 private:
  void feed(std::string_view bytes) noexcept;
  void read_line(std::string_view line);

  std::function<void(const Fields&)> take_;
  std::string line_;
  std::string data_;
  std::string id_;
  std::string last_id_;
};

}  // namespace weft::control
