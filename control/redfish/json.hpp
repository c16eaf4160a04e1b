// Reading and writing Redfish payloads.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <weft/error.hpp>

#include "control/redfish/caller.hpp"

namespace weft::control {

using Json = nlohmann::json;

inline constexpr int max_json_depth = 32;

/// Throws Errc::malformed unless the text is one object, nested no deeper than the limit. The message
/// never quotes the text, which may hold a secret.
Json parse_object(std::string_view text);

/// Bytes that are not UTF-8 are replaced.
std::string to_text(const Json& value);

/// {"@odata.id": uri}
Json link_to(const std::string& uri);

/// An Oem.Weft object: the properties, and their @odata.type.
Json weft_oem(std::string_view type, Json properties);

/// An error that a message registry has a name for.
struct Complaint : Error {
  Complaint(Errc code, const std::string& sentence, std::string key, std::vector<std::string> given = {})
      : Error(code, sentence), message(std::move(key)), arguments(std::move(given)) {}

  std::string message;  ///< a key of the Base registry, or a whole MessageId
  std::vector<std::string> arguments;
};

/// Throws "the property NAME must be `rule`". The value is never quoted, since it may be a secret.
[[noreturn]] void refuse_value(std::string_view name, std::string_view rule);

/// An object whose properties are read with their types checked. Null counts as absent. Each call throws
/// Errc::invalid_argument, naming the property. The object must outlive this view.
class Fields {
 public:
  explicit Fields(const Json& object) noexcept : object_(&object) {}

  bool has(const char* name) const;
  std::string text(const char* name) const;
  std::string text_or(const char* name, std::string_view otherwise) const;
  /// A text that can stand in a URI as it is.
  std::string identifier(const char* name) const;
  std::uint64_t number(const char* name) const;
  std::optional<std::uint64_t> optional_number(const char* name) const;
  std::optional<unsigned> optional_index(const char* name) const;
  /// False if it is absent.
  bool flag(const char* name) const;
  Fields object(const char* name) const;
  /// The target of a link.
  std::string link(const char* name) const { return object(name).text("@odata.id"); }
  Fields oem() const { return object("Oem").object("Weft"); }

  /// Each is empty if the array is absent.
  std::vector<Fields> objects(const char* name) const;
  std::vector<std::string> texts(const char* name) const;
  std::vector<unsigned> indices(const char* name) const;
  std::vector<std::string> links(const char* name) const;
  /// An object with no properties, if it is absent.
  Fields object_or_empty(const char* name) const;
  Fields oem_or_empty() const { return object_or_empty("Oem").object_or_empty("Weft"); }
  const Json& json() const noexcept { return *object_; }

  /// Refuses any other property, annotations apart, so that a misspelt one is never silently ignored.
  void allow_only(std::initializer_list<std::string_view> names) const;

 private:
  const Json& required(const char* name) const;
  const Json& array(const char* name) const;

  const Json* object_;
};

/// What an answer other than success means. `url` says who gave it.
Error error_of(const Answer& answer, const std::string& url);

}  // namespace weft::control
