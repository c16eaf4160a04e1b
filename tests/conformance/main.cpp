#include <cstdlib>

#include "tests/conformance/site.hpp"

namespace {

// A block region refuses atomics, and its operations cost commands. The suite Blocks has its tests of both.
constexpr const char* need_memory =
    "Atomics.*:Errors.Atomic*:Waiting.W*:Chains.Lock*:Chains.ChainCanGrow*:Chains.Longest*:Chains.Repeats*:"
    "Costs.*";
constexpr const char* need_blocks = "Blocks.*";

void leave_out(const char* patterns) {
  const std::string filter = GTEST_FLAG_GET(filter);
  GTEST_FLAG_SET(filter, filter + (filter.find('-') == std::string::npos ? '-' : ':') + patterns);
}

}  // namespace

int main(int argc, char** argv) try {
  testing::InitGoogleTest(&argc, argv);
  // The same cases on every run, unless the user asks for others.
  ::setenv("RC_PARAMS", "seed=1 max_success=200", 0);

  for (const weft::test::Way& way : weft::test::ways()) {
    if (argc != 2 || way.name != argv[1]) continue;
    leave_out(way.is_block() ? need_memory : need_blocks);
    const weft::test::Site site(way);
    return RUN_ALL_TESTS();
  }
  std::cerr << "usage: [RC_PARAMS='seed=N max_success=N'] conformance_test PATH [--gtest_...]\npaths:";
  for (const weft::test::Way& way : weft::test::ways()) std::cerr << ' ' << way.name;
  std::cerr << '\n';
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
