#include "control/redfish/origin.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/secret.hpp"
#include "base/text.hpp"
#include "control/redfish/curl.hpp"

namespace weft::control {
namespace {

constexpr std::size_t max_login_bytes = 4096;

}  // namespace

Url parse_url(const std::string& text, Schemes schemes) {
  const Curl::Owned<CURLU, &Curl::curl_url_cleanup> url(Curl::get().curl_url());
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* value = nullptr;
    Curl::get().curl_url_get(url.get(), which, &value, flags);
    const Curl::Owned<char, &Curl::curl_free> owner(value);
    return std::string(value != nullptr ? value : "");
  };
  if (text.find('\0') != std::string::npos || text.find('@') != std::string::npos ||
      Curl::get().curl_url_set(url.get(), CURLUPART_URL, std::string(base::trimmed(text)).c_str(),
                               CURLU_DEFAULT_SCHEME) != CURLUE_OK) {
    // The text is not repeated, because it may hold a password.
    base::fail(Errc::bad_configuration, "the address is not a URL of the form https://HOST:PORT");
  }
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "https" && (scheme != "http" || schemes == Schemes::https)) {
    base::fail(Errc::bad_configuration, "cannot use {}: weft speaks only TLS, so write https://HOST:PORT",
               text);
  }
  const std::string host = part(CURLUPART_HOST);
  const std::string port = part(CURLUPART_PORT, CURLU_DEFAULT_PORT);
  const std::string query = part(CURLUPART_QUERY);
  return {host.starts_with('[') ? host.substr(1, host.size() - 2) : host,
          fmt::format("{}://{}:{}", scheme, host, port), port,
          part(CURLUPART_PATH) + (query.empty() ? "" : "?" + query)};
}

std::vector<Url> parse_urls(const std::string& list) {
  std::vector<Url> urls;
  for (const std::string& word : base::words_of(list)) urls.push_back(parse_url(word));
  if (urls.empty() || urls.size() > Replicas::most)
    base::fail(Errc::bad_configuration, "give 1 to {} addresses of the form https://HOST:PORT",
               Replicas::most);
  return urls;
}

std::string url_of(const std::string& host, std::uint16_t port) {
  return fmt::format("https://{}:{}", host.find(':') == std::string::npos ? host : "[" + host + "]", port);
}

Origin anonymous_origin(const base::Config& config) {
  std::vector<std::string> urls;
  for (const Url& url : parse_urls(config.service)) urls.push_back(url.origin);
  // Sorted, so that a login holds for the list in any order.
  Origin origin{.url = fmt::format("{}", fmt::join(std::set(urls.begin(), urls.end()), ",")),
                .ca_file = config.ca_file};
  if (urls.size() > 1) {
    origin.replicas = std::make_shared<Replicas>();
    origin.replicas->urls = std::move(urls);
  }
  if (origin.ca_file.empty()) return origin;
  if (::access(origin.ca_file.c_str(), R_OK) != 0) {
    base::fail(Errc::bad_configuration, "cannot read {}: {}; set WEFT_CA to the service's ca.pem",
               origin.ca_file, base::system_reason(errno));
  }
  // libcurl opens the file for new connections, by when the program may have changed its directory.
  origin.ca_file = std::filesystem::absolute(origin.ca_file);
  return origin;
}

Origin service_origin(const base::Config& config) {
  Origin origin = anonymous_origin(config);
  origin.token = base::trimmed(config.token);
  if (origin.token.empty() && ::access(login_file(origin).c_str(), F_OK) == 0)
    origin.token = base::trimmed(base::read_text_file(login_file(origin), max_login_bytes));
  if (origin.token.empty()) {
    base::fail(
        Errc::denied,
        "{} needs a token; run `weft login`, or set WEFT_TOKEN to one such as the service's admin.token",
        origin.url);
  }
  if (!std::all_of(origin.token.begin(), origin.token.end(), [](char c) { return c > ' ' && c < 0x7f; })) {
    base::fail(Errc::denied,
               "the token holds a space or a character outside ASCII; set WEFT_TOKEN to the contents of the "
               "service's admin.token");
  }
  return origin;
}

std::string login_file(const Origin& origin) {
  return fmt::format("{}/logins/{}", base::personal_folder(), base::Token::derived_from(origin.url).hex());
}

}  // namespace weft::control
