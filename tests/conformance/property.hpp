// Seeded random cases that shrink when they fail. RapidCheck is slow to compile, so only one file sees it.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <initializer_list>

namespace weft::test {

/// Runs the property on RC_PARAMS' cases. It draws its inputs with the functions below.
[[nodiscard]] bool holds_for_all(const std::function<testing::AssertionResult()>& property);

/// Both ends are included. It shrinks towards `low`.
std::uint64_t between(std::uint64_t low, std::uint64_t high);

inline bool one_in(std::uint64_t count) { return between(1, count) == count; }

template <class T>
T one_of(std::initializer_list<T> choices) {
  return choices.begin()[between(0, choices.size() - 1)];
}

}  // namespace weft::test
