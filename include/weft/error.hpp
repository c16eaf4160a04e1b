// weft's statuses as std::error_code, and the exception of its set-up calls.
#pragma once

#include <weft/c/status.h>

#include <stdexcept>
#include <string>
#include <system_error>

namespace weft {

#define WEFT_STATUS_ENUMERATOR(NAME, name, number, text) name = (number),
/// Compare an error with these: `error == weft::Errc::out_of_range`.
enum class Errc { WEFT_STATUS_TABLE(WEFT_STATUS_ENUMERATOR) };
#undef WEFT_STATUS_ENUMERATOR

namespace detail {

class __attribute__((visibility("default"))) Category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "weft"; }
  std::string message(int status) const override {
    return weft_status_text(static_cast<weft_status>(status));
  }
};

__attribute__((visibility("default"))) inline constinit const Category category;

inline std::error_code to_error(weft_status status) noexcept {
  return status == WEFT_OK ? std::error_code() : std::error_code(static_cast<int>(status), category);
}

}  // namespace detail

inline std::error_code make_error_code(Errc code) noexcept {
  return detail::to_error(static_cast<weft_status>(code));
}

/// A failed set-up call. `what()` is a sentence that names the cause and the cure.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& sentence) : std::runtime_error(sentence), code_(code) {}

  std::error_code code() const noexcept { return make_error_code(code_); }

 private:
  Errc code_;
};

namespace detail {

inline void check(weft_status status) {
  if (status != WEFT_OK) throw Error(static_cast<Errc>(status), weft_last_error());
}

}  // namespace detail
}  // namespace weft

template <>
struct std::is_error_code_enum<weft::Errc> : std::true_type {};
