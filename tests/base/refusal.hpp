// Checking what a call throws.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <weft/error.hpp>

namespace weft::test {

/// Matches a callable that throws a weft::Error with this code, and all of these words in its sentence.
template <class... Words>
auto refuses(Errc code, const Words&... words) {
  using namespace ::testing;
  return Throws<Error>(
      AllOf(Property(&Error::code, Eq(make_error_code(code))), Property(&Error::what, HasSubstr(words))...));
}

}  // namespace weft::test
