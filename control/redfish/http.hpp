// Requests and responses, as handlers see them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace weft::control {

/// HTTP ignores case in the names of headers, schemes and media types.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

/// By lower-case name.
using Headers = std::map<std::string, std::string>;

/// Empty if it is absent.
inline std::string header_in(const Headers& headers, const std::string& name) {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

struct Request {
  std::string method{};
  std::string target{};
  Headers headers{};
  std::string body{};
  std::string peer{};  ///< its IP address
  bool secure = true;  ///< whether it came over TLS

  std::string header(const std::string& name) const { return header_in(headers, name); }
};

/// The body of a response that never ends. It belongs to the loop's thread.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  virtual void write(std::string_view bytes) = 0;
  virtual void close() = 0;
  /// What is written and not yet sent.
  virtual std::size_t backlog() const noexcept = 0;

  /// Each runs later, and never inside a call: when the backlog is gone, and when either side has closed.
  std::function<void()> on_drain = [] {};
  std::function<void()> on_close = [] {};
};

struct Response {
  int status = 200;
  std::string body{};  ///< JSON, unless there is a Content-Type
  std::map<std::string, std::string> headers{};
  /// If set, it is given the rest of the body to write.
  std::function<void(const std::shared_ptr<Stream>&)> stream{};
};

/// Called on the loop's thread, at once or later. Only the first call counts.
using Reply = std::function<void(const Response&)>;

/// What it throws becomes the response.
using Handler = std::function<void(const Request&, const Reply&)>;

}  // namespace weft::control
