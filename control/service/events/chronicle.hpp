// The service's recent events, which every subscriber reads at its own pace.
#pragma once

#include <deque>

#include "control/redfish/json.hpp"
#include "control/redfish/loop.hpp"
#include "control/service/events/messages.hpp"
#include "control/service/store.hpp"

namespace weft::control {

struct Record {
  /// What an event is about, and who may hear of it.
  struct Subject {
    std::string origin{};
    std::string type{};    ///< of the origin, such as "Fabric"
    std::string tenant{};  ///< empty if it is for all
    std::string holder{};
  };

  static Record of(const Message& message, std::vector<std::string> arguments, Subject subject);
  /// An EventRecord.
  Json json() const;

  std::string message_id;
  std::string severity;
  std::string text;
  std::vector<std::string> arguments;
  Subject subject;
  std::uint64_t id = 0;
  std::chrono::system_clock::time_point time = std::chrono::system_clock::now();
};

/// An event is published once what it tells of is stored. Events themselves are not stored. Their ids are
/// consecutive, and start from the clock, so that a reader can tell that a restart has left a gap.
class Chronicle {
 public:
  static constexpr std::size_t capacity = 16384;

  Chronicle(Loop& loop, Journal& journal);

  void post(Record record);
  void post(const Message& message, std::vector<std::string> arguments, Record::Subject subject) {
    post(Record::of(message, std::move(arguments), std::move(subject)));
  }
  /// Throws if the journal cannot be committed, and then keeps the events for the next call.
  void publish();

  /// From now on only the site's administrators hear the tenant's events.
  void disown(const std::string& tenant);

  std::uint64_t first_id() const noexcept { return next_id_ - published_.size(); }
  std::uint64_t next_id() const noexcept { return next_id_; }
  const Record& at(std::uint64_t id) const { return published_.at(id - first_id()); }

  std::function<void(const Record&)> on_publish = [](const Record&) {};

 private:
  Loop& loop_;
  Journal& journal_;
  std::deque<Record> pending_;
  std::deque<Record> published_;
  std::uint64_t next_id_;
};

}  // namespace weft::control
