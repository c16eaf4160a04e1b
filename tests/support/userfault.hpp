// Whether this machine lets a test use userfaultfd.
#pragma once

#include "base/userfault.hpp"

namespace weft::test {

inline constexpr const char* no_userfaultfd = "the process may not have a userfaultfd";

inline bool has_userfaultfd(bool kernel_too = false) {
  return static_cast<bool>(base::open_userfault(kernel_too));
}

}  // namespace weft::test
