// Promises that the build itself makes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace weft::test {
namespace {

Result check_layers(const std::string& file, const std::string& line) {
  const TemporaryDirectory tree;
  const std::filesystem::path path = tree / file;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path) << line << '\n';
  return run({{CMAKE_PROGRAM, "-DROOT=" + (tree / "."), "-P", LAYER_CHECK}});
}

TEST(Layers, AnIncludeMayPointDownward) {
  EXPECT_EQ(check_layers("runtime/a.cpp", "#include \"transports/b.hpp\"").status, 0);
  EXPECT_EQ(check_layers("base/a.hpp", "#include <sys/mman.h>").status, 0);
}

TEST(Layers, AnIncludeThatPointsUpwardOrSidewaysFailsTheBuild) {
  for (const auto& [file, line] : {std::pair{"base/a.cpp", "#include \"runtime/b.hpp\""},
                                   {"control/client/a.hpp", "  #  include <transports/b.hpp>"},
                                   {"allocator/a.cpp", "#include \"../control/b.hpp\""},
                                   {"include/weft/a.h", "#include \"base/b.hpp\""},
                                   {"tools/a.cpp", "#include \"bench/b.hpp\""}}) {
    const Result result = check_layers(file, line);
    EXPECT_NE(result.status, 0) << line;
    EXPECT_THAT(result.err, testing::HasSubstr(file));
  }
}

TEST(Library, ExportsOnlyTheVersionedCInterface) {
  std::istringstream symbols(
      run({{NM_PROGRAM, "--dynamic", "--defined-only", "--format=just-symbols", LIBWEFT}}).out);
  std::vector<std::string> names;
  for (std::string name; std::getline(symbols, name);) names.push_back(name);
  EXPECT_THAT(names, testing::Contains("weft_acquire@@WEFT_1"));
  EXPECT_THAT(names, testing::Each(testing::MatchesRegex("(weft_[a-z_]+@@)?WEFT_1")));
}

}  // namespace
}  // namespace weft::test
