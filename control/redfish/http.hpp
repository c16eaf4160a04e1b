// Requests and responses, as handlers see them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace weft::control {

/// HTTP ignores case in the names of headers, schemes and media types.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

struct Request {
  std::string method{};
  std::string target{};
  std::map<std::string, std::string> headers{};  ///< by lower-case name
  std::string body{};

  /// Empty if it is absent.
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct Response {
  int status = 200;
  std::string body{};  ///< JSON, or nothing
  std::map<std::string, std::string> headers{};
};

/// Called on the loop's thread, at once or later. Only the first call counts.
using Reply = std::function<void(const Response&)>;

/// What it throws becomes the response.
using Handler = std::function<void(const Request&, const Reply&)>;

}  // namespace weft::control
