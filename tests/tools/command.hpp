// Running `weft` as a user does.
#pragma once

#include <gmock/gmock.h>

#include "tests/support/fabric.hpp"

namespace weft::test {

inline Command weft_command(std::vector<std::string> words, Environment environment = {}) {
  words.insert(words.begin(), program("weft"));
  return {std::move(words), std::move(environment)};
}

inline void PrintTo(const Result& result, std::ostream* stream) {  // NOLINT: GoogleTest looks for this name
  *stream << "status " << result.status << ", stderr: " << result.err;
}

inline auto succeeds() { return testing::Field(&Result::status, 0); }

/// With nothing on stdout, and all of these words on stderr.
template <class... Words>
auto fails(int status, const Words&... words) {
  using namespace ::testing;
  return AllOf(Field(&Result::status, status), Field(&Result::out, ""),
               Field(&Result::err, HasSubstr(words))...);
}

}  // namespace weft::test
