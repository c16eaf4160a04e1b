// HTTPS requests, any number at once, over connections that stay warm.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <weft/error.hpp>

#include "control/redfish/http.hpp"
#include "control/redfish/origin.hpp"

namespace weft::control {

struct Call {
  std::string method = "GET";
  std::string path{};
  std::string body{};  ///< JSON
  std::chrono::nanoseconds timeout{};
  std::size_t max_answer_bytes = 4U << 20;
  std::vector<std::string> headers{};  ///< further ones, each "Name: value"
  /// libcurl repeats a request when a warm connection breaks under it. This one gets a connection of its own.
  bool once = false;
  /// If set, it takes a successful answer's body as that comes, on the caller's thread, and `timeout` is only
  /// for connecting. It must not throw.
  std::function<void(std::string_view)> on_data{};
  /// If set, it is asked now and then on the caller's thread, and ends the call by saying no.
  std::function<bool()> wanted{};
  /// If not zero, the part of `timeout` that connecting may take.
  std::chrono::nanoseconds connect_timeout{};
};

struct Answer {
  enum class Failure { none, unreachable, silent, untrusted };

  Failure failure = Failure::none;
  int status = 0;
  std::string body{};  ///< or, after a failure, its reason
  Headers headers{};
  bool unsent = false;  ///< after a failure: whether it is certain that nobody has acted on the request

  bool ok() const noexcept { return status >= 200 && status < 300; }
  std::string header(const std::string& name) const { return header_in(headers, name); }
};

/// With this header a replica says that it cannot serve for now, which counts as Failure::unreachable.
namespace outage {
inline constexpr const char* header = "x-weft-outage";
inline constexpr const char* unsent = "unsent";
inline constexpr const char* unknown = "unknown";
}  // namespace outage

/// Thread-safe. It has one thread, which takes no signal.
class Caller {
 public:
  Caller();
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller();

  /// `done` runs once, on the caller's thread or, after `stop`, on this one. It must not block or throw.
  /// Among replicas, a request that one has not taken goes to the next.
  void send(const Origin& origin, const Call& call, std::function<void(Answer)> done);
  Answer wait(const Origin& origin, const Call& call);

  /// Fails what is under way and whatever is sent later.
  void stop() noexcept;

 private:
  class Engine;

  void send_to(const std::string& url, const Origin& origin, const Call& call,
               std::function<void(Answer)> done);
  void send_in_turn(const Origin& origin, Call call, std::size_t tries, std::function<void(Answer)> done);

  std::unique_ptr<Engine> engine_;
};

}  // namespace weft::control
