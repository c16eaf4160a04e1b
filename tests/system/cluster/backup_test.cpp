// weftd --backup, on SQLite.
#include <filesystem>

#include "tests/tools/command.hpp"

namespace weft::test {
namespace {

TEST(Backup, OfARunningServiceIsADirectoryThatOneCanStartFrom) {
  const TemporaryDirectory folder;
  Fabric fabric;
  fabric.add_agent();
  const auto weft = [&](const std::vector<std::string>& words) {
    return run(weft_command(words, fabric.environment()), "kept");
  };
  const auto back_up = [&](const std::string& from) {
    return run({{program("weftd"), "--dir", from, "--backup", folder / "copy/"}});
  };
  weft({"acquire", "--size", "1M", "--name", "table"});
  weft({"put", "table", "-"});

  EXPECT_THAT(back_up(folder.path()), fails(1, "weft.db"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  ASSERT_THAT(back_up(fabric.state_dir()), succeeds());
  EXPECT_THAT(back_up(fabric.state_dir()), fails(1, "exists already"));
  for (const char* secret : {"copy/weft.db", "copy/ca.key", "copy/admin.token"})
    EXPECT_EQ(std::filesystem::status(folder / secret).permissions(), std::filesystem::perms(0600));

  fabric.service().command().argv.at(2) = folder / "copy";
  fabric.service().restart();
  EXPECT_EQ(weft({"get", "table", "-", "--size", "4"}).out, "kept");
}

}  // namespace
}  // namespace weft::test
