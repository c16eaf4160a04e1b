#include "control/service/events/chronicle.hpp"

#include <nlohmann/json.hpp>

#include "control/redfish/resources.hpp"

namespace weft::control {

Record Record::of(const Message& message, std::vector<std::string> arguments, Subject subject) {
  return {std::string(message.id), std::string(message.severity), message.with(arguments),
          std::move(arguments), std::move(subject)};
}

Json Record::json() const {
  Json record = {{"MemberId", "0"},         {"EventId", std::to_string(id)},
                 {"EventType", "Other"},    {"EventTimestamp", date_time(time)},
                 {"MessageId", message_id}, {"MessageSeverity", severity},
                 {"Message", text},         {"MessageArgs", arguments}};
  if (!subject.origin.empty()) record["OriginOfCondition"] = link_to(subject.origin);
  return record;
}

Chronicle::Chronicle(Loop& loop, Journal& journal)
    : loop_(loop),
      journal_(journal),
      next_id_(
          std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch())
              .count()) {}

void Chronicle::post(Record record) {
  pending_.push_back(std::move(record));
  if (pending_.size() > 1) return;
  loop_.post([this] {
    try {
      publish();
    } catch (const Error&) {
      // The service's next tick tries again, and logs why it cannot.
    }
  });
}

void Chronicle::disown(const std::string& tenant) {
  for (std::deque<Record>* records : {&pending_, &published_}) {
    for (Record& record : *records) {
      if (record.subject.tenant == tenant) record.subject.tenant += " (removed)";
    }
  }
}

void Chronicle::publish() {
  if (pending_.empty()) return;
  journal_.commit();
  for (Record& record : std::exchange(pending_, {})) {
    if (published_.size() == capacity) published_.pop_front();
    record.id = next_id_++;
    on_publish(published_.emplace_back(std::move(record)));
  }
}

}  // namespace weft::control
