// What any release has stored opens in this one, and what a later one stores is refused.
#include <gmock/gmock.h>

#include "tests/formats/format.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

class Stored : public testing::TestWithParam<Format> {
 protected:
  unsigned latest_fixture() const {
    unsigned version = 0;
    while (exists(format.fixture(version + 1))) ++version;
    return version;
  }

  const Format& format = GetParam();
  const TemporaryDirectory folder;
};

TEST_P(Stored, ByEveryEarlierVersionOpensWhole) {
  ASSERT_NE(latest_fixture(), 0U) << "there is no " << format.fixture(1);
  for (unsigned version = 1; version <= latest_fixture(); ++version) {
    SCOPED_TRACE(format.fixture(version));
    const TemporaryDirectory copy;
    unpack(format.fixture(version), copy.path());
    EXPECT_EQ(format.version(copy.path()).version(), version);
    format.check(copy.path());
  }
}

// With WRITE_FIXTURES set it adds the fixture, as the target `fixtures` has it do. It never replaces one.
TEST_P(Stored, TodayHasAFixture) {
  format.write(folder.path());
  const std::filesystem::path fixture = format.fixture(format.version(folder.path()).version());
  if (std::getenv("WRITE_FIXTURES") != nullptr && !exists(fixture) && !HasFailure())
    pack(folder.path(), fixture);
  EXPECT_TRUE(exists(fixture)) << "there is no " << fixture << "; write it with `./dev build fixtures`";
  format.check(folder.path());
}

TEST_P(Stored, ByALaterVersionIsRefusedAndLeftAlone) {
  unpack(format.fixture(latest_fixture()), folder.path());
  const VersionByte version = format.version(folder.path());
  version.raise();
  const std::string later = std::to_string(latest_fixture() + 1);
  EXPECT_THAT([&] { format.check(folder.path()); },
              testing::ThrowsMessage<std::exception>(
                  testing::ContainsRegex("(version|format) " + later + ", and this")));
  EXPECT_EQ(version.version(), latest_fixture() + 1);
}

std::string name_of(const testing::TestParamInfo<Format>& info) { return info.param.name; }

#ifdef ON_POSTGRES
INSTANTIATE_TEST_SUITE_P(Service, Stored, testing::Values(postgres_format()), name_of);
#else
INSTANTIATE_TEST_SUITE_P(Service, Stored, testing::Values(state_directory_format()), name_of);
INSTANTIATE_TEST_SUITE_P(Pools, Stored, testing::ValuesIn(pool_formats()), name_of);
INSTANTIATE_TEST_SUITE_P(Regions, Stored, testing::ValuesIn(region_formats()), name_of);
#endif

}  // namespace
}  // namespace weft::test
