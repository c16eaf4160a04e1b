#include "base/error.hpp"

namespace weft::base {

std::string system_reason(int number) { return std::generic_category().message(number); }

void fail_system(std::string_view action, int number) {
  const char* cure = number == EMFILE ? "; raise the limit with `ulimit -n`" : "";
  fail(number == ENOMEM ? Errc::out_of_memory : Errc::system, "cannot {}: {}{}", action,
       system_reason(number), cure);
}

}  // namespace weft::base

const char* weft_status_text(weft_status status) {
  switch (status) {
    case WEFT_OK: return "success";
#define WEFT_STATUS_CASE(NAME, name, number, text) \
  case WEFT_ERROR_##NAME: return text;
      WEFT_STATUS_TABLE(WEFT_STATUS_CASE)
#undef WEFT_STATUS_CASE
    default: return "an error from a newer weft";
  }
}
