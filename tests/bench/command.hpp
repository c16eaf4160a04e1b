// Runs weft-bench, which must leave no temporary file behind.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/support/fabric.hpp"

namespace weft::test {

using nlohmann::json;
using testing::HasSubstr;

class Bench : public testing::Test {
 protected:
  Command command(std::vector<std::string> arguments, const Environment& environment = {}) const {
    arguments.insert(arguments.begin(), program("weft-bench"));
    return {arguments, environment + Environment{{"TMPDIR", temporary.path()}}};
  }

  std::string output(const std::vector<std::string>& arguments, const Environment& environment = {}) const {
    const Result result = run(command(arguments, environment), {}, 9min);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

  void expect_refused(const std::vector<std::string>& arguments, const char* words) const {
    const Result result = run(command(arguments));
    EXPECT_NE(result.status, 0) << words;
    EXPECT_THAT(result.err, HasSubstr(words));
    EXPECT_EQ(result.out, "");
  }

  void TearDown() override { EXPECT_TRUE(std::filesystem::is_empty(temporary.path())); }

  TemporaryDirectory temporary;
};

inline std::vector<std::string> texts(const json& rows, const char* key) {
  std::vector<std::string> found;
  for (const json& row : rows) found.push_back(row.at(key));
  return found;
}

}  // namespace weft::test
