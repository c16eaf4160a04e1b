#include "control/service/state_directory.hpp"

#include <filesystem>

#include "tests/control/rig.hpp"

namespace weft::control {
namespace {

namespace fs = std::filesystem;

class Authority : public testing::Test {
 protected:
  void start() const { StateDirectory(directory.path()).identity_for({"127.0.0.1"}); }

  const test::TemporaryDirectory directory;
};

TEST_F(Authority, EitherFileWithoutTheOtherIsRefusedAndKept) {
  start();
  for (const auto& [lost, kept] : {std::pair("ca.pem", "ca.key"), std::pair("ca.key", "ca.pem")}) {
    const std::string before = test::read_file(directory / kept);
    fs::rename(directory / lost, directory / "backup");
    EXPECT_TRUE(refuses([&] { start(); }, Errc::bad_configuration, {lost, "restore"}));
    EXPECT_EQ(test::read_file(directory / kept), before);
    fs::rename(directory / "backup", directory / lost);
    EXPECT_NO_THROW(start());
  }
}

TEST_F(Authority, FirstStartThatIsCutShortBeforeTheKeyBeginsAgain) {
  fs::create_directory(directory / "ca.key.new");
  EXPECT_THROW(start(), Error);
  EXPECT_TRUE(fs::exists(directory / "ca.pem.new"));
  fs::remove(directory / "ca.key.new");
  EXPECT_NO_THROW(start());
}

TEST_F(Authority, FirstStartThatIsCutShortAfterTheKeyIsFinished) {
  const Identity authority = make_authority();
  directory.write("ca.pem.new", authority.certificate);
  directory.write("ca.key", authority.key);
  start();
  EXPECT_EQ(test::read_file(directory / "ca.pem"), authority.certificate);
}

TEST_F(Authority, LinkToAnAbsentSecretIsNotReplaced) {
  for (const char* name : {"ca.key", "admin.token"}) fs::create_symlink("unmounted", directory / name);
  EXPECT_THROW(start(), Error);
  EXPECT_THROW(StateDirectory(directory.path()).admin_token(), Error);
  for (const char* name : {"ca.key", "admin.token"}) EXPECT_TRUE(fs::is_symlink(directory / name));
}

}  // namespace
}  // namespace weft::control
