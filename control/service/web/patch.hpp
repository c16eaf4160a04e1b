// The rules of PATCH.
#pragma once

#include "control/service/web/router.hpp"

namespace weft::control {

/// Objects merge. In an array, null removes an element, {} keeps it, and a shorter one truncates.
Json merged(Json present, const Json& changes);

/// A request's changes to one of the service's own resources.
class Patch {
 public:
  /// `writable` has paths such as "/Oem/Weft/Quota", each of which stands for all below it too. Refuses a
  /// body with nothing writable.
  Patch(const Visit& visit, const Json& present, std::initializer_list<std::string_view> writable);

  /// The resource as it would be.
  Fields result() const noexcept { return Fields(result_); }
  bool has(const char* name) const { return accepted_.contains(name); }
  /// 200, with a message for each property that was left alone.
  Response response(Json resource) const;

 private:
  void sort(const Json& changes, const Json::json_pointer& at, const Json& present,
            std::initializer_list<std::string_view> writable);

  Json accepted_ = Json::object();
  Json refused_ = Json::array();
  Json result_;
};

}  // namespace weft::control
