// An agent's side of Sunfish registration, whatever hardware it owns.
#pragma once

#include "control/redfish/json.hpp"
#include "control/redfish/loop.hpp"

namespace weft::control {

/// Listens, registers with the service, uploads the agent's tree, and does so again whenever the service
/// falls silent. The service is told the listener's key and token, and nobody else can pass for either side.
class Enrolment {
 public:
  struct Events {
    Loop::Task on_ready;                           ///< once, when leases can be had
    std::function<void(const Error&)> on_refusal;  ///< the agent cannot start, or has been replaced
  };

  /// `root` is the URI that the crawl starts from. `handler` gets the service's requests. Throws.
  Enrolment(Loop& loop, const base::Config& config, std::string root, Handler handler, Events events);

  /// The URI of the agent's ConnectionMethod.
  const std::string& method() const noexcept { return method_; }

  /// Has the service read the resource again. `done` learns whether it has.
  void report_change(const std::string& path, const std::function<void(bool)>& done);

  /// The same for the whole tree.
  void report_all(const std::function<void(bool)>& done);

  /// Tells the service, if it answers soon, that the agent is gone for good. Call it once the loop has
  /// stopped.
  void withdraw() const;

 private:
  using Clock = std::chrono::steady_clock;

  void handle(const Request& request, const Reply& reply);
  void enrol();
  void report(const char* message, const std::string& path, const std::function<void(bool)>& done);
  Call event_call(const std::string& message, const std::string& origin, Json record) const;
  void send(const std::string& message, const std::string& origin, Json record, const Loop::Task& next);
  void failed(const Answer& answer);
  void watch();

  Loop& loop_;
  Origin service_;
  std::chrono::nanoseconds timeout_;
  std::string root_;
  Handler handler_;
  Events events_;
  std::string method_;
  std::string token_;
  std::string public_key_;
  std::string url_;
  std::string context_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point last_heard_;
  bool ready_ = false;
  bool warned_ = false;
};

}  // namespace weft::control
