#include "tests/tools/command.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

Result weft(std::vector<std::string> words) { return run(weft_command(std::move(words))); }

TEST(Usage, EveryCommandHasHelpWithAnExampleAndAPlaceInTheManual) {
  const std::string manual = read_file(source_path("docs/commands.md"));
  for (const std::string name : {"up", "pools", "leases", "acquire", "release", "put", "get", "explain"}) {
    const Result help = weft({name, "--help"});
    EXPECT_THAT(help, succeeds());
    EXPECT_THAT(help.out, HasSubstr("Example:\n  weft " + name));
    EXPECT_THAT(manual, HasSubstr("`weft " + name));
  }
}

TEST(Usage, AMistakeGetsStatusTwoAndAdvice) {
  EXPECT_THAT(weft({}), fails(2, "acquire"));
  EXPECT_THAT(weft({"aquire"}), fails(2, "`weft acquire`"));
  EXPECT_THAT(weft({"acquire", "--size", "4G"}), fails(2, "--name", "weft acquire --help"));
  EXPECT_THAT(weft({"acquire", "--size", "lots", "--name", "a"}), fails(2, "--size", "64M"));
  EXPECT_THAT(weft({"up", "true"}), fails(2, "`--`"));
  EXPECT_THAT(weft({"up", "--"}), fails(2, "no command"));
}

TEST(Usage, CommandsOnKeptRegionsSayThatTheyNeedAService) {
  EXPECT_THAT(weft({"acquire", "--size", "1M", "--name", "a"}), fails(1, "weft up", "WEFT_SERVICE"));
  EXPECT_THAT(weft({"leases"}), fails(1, "weft up"));
}

TEST(Usage, WithoutAServicePoolsListsThisHostsOwn) {
  const TemporaryDirectory folder;
  const Result result =
      weft({"pools", "--config", folder.write("a.toml", "pool = {name = 'own', size = '6M'}")});
  EXPECT_THAT(result.out, testing::ContainsRegex("own .* 6 MiB +6 MiB"));
  EXPECT_THAT(result.err, HasSubstr("no service"));
}

TEST(Explain, NamesEachTierAndPathAndWhyOneIsClosed) {
  const Result result = weft({"explain"});
  EXPECT_THAT(result, succeeds());
  for (const char* row : {"\ncapacity +[0-9]", "\nhugetlb ", "\nmapped +yes", "\nfabric +yes +.*tcp",
                          "\nverbs +(yes +over port|no +[^ ])", "\nnvme +yes +for block regions"}) {
    EXPECT_THAT(result.out, testing::ContainsRegex(row));
  }
  EXPECT_THAT(run(weft_command({"explain"}, {{"FI_PROVIDER", "absent"}})).out,
              testing::ContainsRegex("\nfabric +no +[^\n]*FI_PROVIDER"));
}

TEST(Explain, ShowsTheSettingsButNotTheToken) {
  const Result result =
      run(weft_command({"explain", "--json"}, {{"WEFT_TOKEN", "sesame"}, {"WEFT_TIMEOUT", "7"}}));
  EXPECT_THAT(result.out, HasSubstr(R"("value": "7 s")"));
  EXPECT_THAT(result.out + result.err, testing::Not(HasSubstr("sesame")));
}

}  // namespace
}  // namespace weft::test
