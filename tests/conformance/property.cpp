#include "tests/conformance/property.hpp"

#include <rapidcheck.h>

namespace weft::test {

bool holds_for_all(const std::function<testing::AssertionResult()>& property) {
  return rc::check([&] {
    const testing::AssertionResult result = property();
    if (!result) RC_FAIL(result.message());
  });
}

std::uint64_t between(std::uint64_t low, std::uint64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

}  // namespace weft::test
