#include "control/redfish/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "control/redfish/names.hpp"

namespace weft::control {
namespace {

/// The parser's own callback could do this, but it takes time quadratic in the length of an array.
void check_depth(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') quoted = !quoted;
    if (quoted) {
      if (c == '\\') ++at;
    } else if (c == '}' || c == ']') {
      --depth;
    } else if ((c == '{' || c == '[') && ++depth > max_json_depth) {
      base::fail(Errc::malformed, "the JSON is nested deeper than {} levels", max_json_depth);
    }
  }
}

[[noreturn]] void refuse_after(std::string_view good) {
  base::fail(Errc::malformed, "the body is not JSON in UTF-8: it goes wrong in line {}, column {}",
             std::ranges::count(good, '\n') + 1, good.size() - good.rfind('\n'));
}

std::string as_text(const Json& value, const char* name) {
  if (!value.is_string()) refuse_value(name, "a string");
  return value.get<std::string>();
}

std::uint64_t as_number(const Json& value, const char* name) {
  if (value.is_number_unsigned() || (value.is_number_integer() && value >= 0))
    return value.get<std::uint64_t>();
  // Some writers give every number a fraction or an exponent. Up to 2^53 that loses nothing.
  const double real = value.is_number_float() ? value.get<double>() : -1;
  if (real < 0 || real > 0x1p53 || std::floor(real) != real) refuse_value(name, "a whole number, 0 or more");
  return static_cast<std::uint64_t>(real);
}

unsigned as_index(const Json& value, const char* name) {
  const std::uint64_t number = as_number(value, name);
  if (number > UINT32_MAX) refuse_value(name, "below 2^32");
  return static_cast<unsigned>(number);
}

Fields as_object(const Json& value, const char* name) {
  if (!value.is_object()) refuse_value(name, "an object");
  return Fields(value);
}

template <class T>
std::vector<T> each(const Json& array, const char* name, T (*as)(const Json&, const char*)) {
  std::vector<T> values;
  values.reserve(array.size());
  for (const Json& value : array) values.push_back(as(value, name));
  return values;
}

}  // namespace

void refuse_value(std::string_view name, std::string_view rule) {
  throw Complaint(Errc::invalid_argument, fmt::format("the property {} must be {}", name, rule),
                  "PropertyValueError", {std::string(name)});
}

Json parse_object(std::string_view text) {
  check_depth(text);
  // The parser would take it for the end.
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos)
    refuse_after(text.substr(0, zero));
  Json value;
  try {
    value = Json::parse(text);
  } catch (const Json::parse_error& error) {
    refuse_after(text.substr(0, error.byte - 1));
  } catch (const Json::out_of_range&) {
    base::fail(Errc::malformed, "the JSON holds a number that is too large");
  }
  if (!value.is_object()) base::fail(Errc::malformed, "the body must be a JSON object");
  return value;
}

std::string to_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json link_to(const std::string& uri) { return {{"@odata.id", uri}}; }

Json weft_oem(std::string_view type, Json properties) {
  properties["@odata.type"] = fmt::format("#Weft.v1_0_0.{}", type);
  return {{"Weft", std::move(properties)}};
}

bool Fields::has(const char* name) const {
  const auto found = object_->find(name);
  return found != object_->end() && !found->is_null();
}

const Json& Fields::required(const char* name) const {
  if (!has(name))
    throw Complaint(Errc::invalid_argument, fmt::format("the property {} is missing", name),
                    "PropertyMissing", {name});
  return object_->at(name);
}

const Json& Fields::array(const char* name) const {
  static const Json& empty = *new Json(Json::array());  // Never freed: a thread may read it during exit.
  if (!has(name)) return empty;
  if (!required(name).is_array()) refuse_value(name, "an array");
  return required(name);
}

std::string Fields::text(const char* name) const { return as_text(required(name), name); }

std::string Fields::text_or(const char* name, std::string_view otherwise) const {
  return has(name) ? text(name) : std::string(otherwise);
}

std::string Fields::identifier(const char* name) const {
  std::string value = text(name);
  if (!is_identifier(value)) refuse_value(name, "1 to 64 letters, digits, dots, underscores and hyphens");
  return value;
}

std::uint64_t Fields::number(const char* name) const { return as_number(required(name), name); }

std::optional<std::uint64_t> Fields::optional_number(const char* name) const {
  return has(name) ? std::optional(number(name)) : std::nullopt;
}

std::optional<unsigned> Fields::optional_index(const char* name) const {
  return has(name) ? std::optional(as_index(required(name), name)) : std::nullopt;
}

bool Fields::flag(const char* name) const {
  if (!has(name)) return false;
  if (!required(name).is_boolean()) refuse_value(name, "true or false");
  return required(name).get<bool>();
}

Fields Fields::object(const char* name) const { return as_object(required(name), name); }
std::vector<Fields> Fields::objects(const char* name) const { return each(array(name), name, as_object); }
std::vector<std::string> Fields::texts(const char* name) const { return each(array(name), name, as_text); }
std::vector<unsigned> Fields::indices(const char* name) const { return each(array(name), name, as_index); }

std::vector<std::string> Fields::links(const char* name) const {
  std::vector<std::string> targets;
  for (const Fields& link : objects(name)) targets.push_back(link.text("@odata.id"));
  return targets;
}

Fields Fields::object_or_empty(const char* name) const {
  static const Json& empty = *new Json(Json::object());  // Never freed, as above.
  return has(name) ? object(name) : Fields(empty);
}

void Fields::allow_only(std::initializer_list<std::string_view> names) const {
  for (const auto& item : object_->items()) {
    const std::string& name = item.key();
    if (name.find('@') != std::string::npos || std::find(names.begin(), names.end(), name) != names.end())
      continue;
    throw Complaint(Errc::invalid_argument,
                    fmt::format("the property {} is not known here; the known ones are {}", base::cited(name),
                                fmt::join(names, ", ")),
                    "PropertyUnknown", {name.substr(0, 256)});
  }
}

Error error_of(const Answer& answer, const std::string& url) {
  if (answer.failure == Answer::Failure::untrusted) {
    return {
        Errc::denied,
        fmt::format("cannot trust the certificate of {}: {}; set WEFT_CA to the service's ca.pem, and call "
                    "the service by an address that it listens on",
                    url, answer.body)};
  }
  if (answer.failure != Answer::Failure::none) {
    return {Errc::service_unavailable,
            fmt::format("cannot reach {}: {}; check that weftd runs there", url, answer.body)};
  }
  try {
    const Json body = parse_object(answer.body);
    const Fields error = Fields(body).object("error");
    for (const Fields& message : error.objects("@Message.ExtendedInfo")) {
      const std::uint64_t status = message.oem().number("Status");
      if (status != WEFT_OK && status <= WEFT_STATUS_MAX)
        return {static_cast<Errc>(status), error.text("message")};
    }
  } catch (const Error&) {
    // Not weft's error body, so the HTTP status is all that there is to tell.
  }
  return {answer.status == 401 || answer.status == 403 ? Errc::denied : Errc::service_unavailable,
          fmt::format("{} answers with HTTP status {}; check that it is a weftd", url, answer.status)};
}

}  // namespace weft::control
