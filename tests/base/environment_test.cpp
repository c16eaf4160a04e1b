#include "base/environment.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "tests/support/process.hpp"

namespace weft::base {
namespace {

std::vector<std::string> entries_of(char** array) {
  std::vector<std::string> entries;
  for (; *array != nullptr; ++array) entries.emplace_back(*array);
  return entries;
}

TEST(Environment, AVariableIsAddedKeptOrReplacedAndReachesAChild) {
  ASSERT_TRUE(set_variable("A_SETTING", "first", IfSet::keep));
  ASSERT_TRUE(set_variable("A_SETTING", "second", IfSet::keep));
  EXPECT_STREQ(std::getenv("A_SETTING"), "first");
  ASSERT_TRUE(set_variable("A_SETTING", "a=b c"));
  EXPECT_EQ(test::run({{"printenv", "A_SETTING"}}).out, "a=b c\n");
  ASSERT_EQ(::unsetenv("A_SETTING"), 0);
  EXPECT_EQ(std::getenv("A_SETTING"), nullptr);
}

TEST(Environment, ABadNameChangesNothing) {
  const std::vector before = entries_of(environ);
  for (const char* name : {"", "A=B"}) {
    EXPECT_FALSE(set_variable(name, "1"));
    EXPECT_EQ(errno, EINVAL);
  }
  EXPECT_EQ(entries_of(environ), before);
}

TEST(Environment, WhatAnotherThreadIsReadingStaysWhole) {
  ASSERT_EQ(::setenv("A_WITNESS", "here", 1), 0);
  const std::jthread reader([](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_STREQ(std::getenv("A_WITNESS"), "here");
  });
  for (int index = 0; index < 100; ++index) {
    char** const array = environ;
    const std::vector before = entries_of(array);
    ASSERT_TRUE(set_variable(("ADDED_" + std::to_string(index)).c_str(), "1"));
    ASSERT_EQ(entries_of(array), before);
    ASSERT_EQ(entries_of(environ).size(), before.size() + 1);
  }
}

}  // namespace
}  // namespace weft::base
