// weft events
#include <fmt/format.h>

#include <thread>

#include "base/text.hpp"
#include "control/client/event_reader.hpp"
#include "tools/weft/files.hpp"
#include "tools/weft/redfish.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

constexpr std::chrono::milliseconds reconnect_pause{500};

std::string line_for(const Fields& record) {
  const std::string message = record.text("MessageId");
  return base::printable(
      fmt::format("{}  {:8}  {}  {}  {}", record.text("EventTimestamp"), record.text("MessageSeverity"),
                  message.substr(message.rfind('.') + 1), record.text("Message"),
                  record.has("OriginOfCondition") ? record.link("OriginOfCondition") : ""));
}

}  // namespace

void print_events(const Context& context, bool follow) {
  control::EventReader reader([&](const Fields& record) {
    try {
      write_stdout((context.json ? control::to_text(record.json()) : line_for(record)) + '\n');
    } catch (const Error& error) {
      // This is the caller's thread, and the main one waits for a stream that never ends.
      tell(error.what());
      std::_Exit(EXIT_FAILURE);
    }
  });
  Redfish service(context);
  service.exchange(reader.call("?recent", service.timeout()));
  while (follow) {
    try {
      service.exchange(reader.call("", service.timeout()));
    } catch (const Error& error) {
      if (error.code() != Errc::service_unavailable) throw;
    }
    std::this_thread::sleep_for(reconnect_pause);
  }
}

}  // namespace weft::cli
