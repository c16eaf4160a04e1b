// The commands on block regions.
#include <regex>

#include "tests/system/blocks/site.hpp"
#include "tests/tools/command.hpp"

namespace weft::test {
namespace {

/// What `nvme connect` would make of the arguments.
NvmeTarget target_in(const std::string& arguments) {
  std::smatch found;
  const std::regex form(
      "--transport=tcp --traddr=(\\S+) --trsvcid=(\\d+) --nqn=(\\S+) --hostnqn=(\\S+) --hostid=\\S+\n");
  EXPECT_TRUE(std::regex_match(arguments, found, form)) << arguments;
  return {.address = found.str(1) + ':' + found.str(2), .nqn = found.str(3), .host_nqn = found.str(4)};
}

TEST(BlockCommands, UpKeepsAVolumeInItsDirectoryFromOneRunToTheNext) {
  const TemporaryDirectory folder;
  const std::string file = folder.write("file", std::string(100'001, 'x') + "end");
  const auto up = [&](const std::string& script) {
    return run(weft_command({"up", "--dir", folder / "state", "--block", "8 mib", "--", "sh", "-ec", script,
                             program("weft"), file}));
  };
  const Result first =
      up("$0 acquire --kind Block --size 1M --name disk; $0 put disk $1 --offset 3; $0 pools");
  EXPECT_THAT(first, succeeds());
  EXPECT_THAT(first.out, testing::ContainsRegex("nvme.*-block .* 7 MiB .* block +no +on\n"));
  EXPECT_THAT(up("$0 get disk - --offset 3 --size 100004 | cmp - $1"), succeeds());
}

TEST(BlockCommands, ConnectArgsLeadToTheVolumeUntilItIsReleased) {
  Fabric fabric({.lease_term = "100ms"});
  fabric.add_agent();
  const TemporaryDirectory folder;
  Daemon& agent = fabric.add_agent(
      {.memory = "",
       .config = pool_table("disks", "kind = 'block'\nsize = '8M'\ndirectory = '" + folder.path() + "'")});
  const auto weft = [&](const std::vector<std::string>& words) {
    return run(weft_command(words, fabric.environment()));
  };
  ASSERT_THAT(weft({"acquire", "--kind", "block", "--size", "1M", "--name", "disk"}), succeeds());
  const std::string arguments = weft({"connect-args", "disk"}).out;
  const NvmeTarget target = target_in(arguments);

  // The expiry of a later lease shows that a whole term has passed.
  Process holder = child([&] {
    const Region region = client_of(fabric).attach("disk");
    say("held");
    hear();
  });
  holder.read_line();
  holder.kill();
  EXPECT_TRUE(eventually([&] {
    return weft({"leases", "--json"}).out.find("\"holders\": 1") != std::string::npos;
  }));
  fabric.service().restart();
  EXPECT_EQ(weft({"connect-args", "disk"}).out, arguments);

  // With its port fixed, the same arguments hold after the agent has been killed.
  agent.command().environment["WEFT_NVME_PORT"] = target.address.substr(target.address.rfind(':') + 1);
  const Runtime runtime = Runtime::open({.timeout = patience});
  const Region region = runtime.connect(target);
  agent.restart();
  EXPECT_OK(runtime.queue().put(region, 0, std::as_bytes(std::span("hello", 5))));
  EXPECT_EQ(weft({"get", "disk", "-", "--size", "5"}).out, "hello");

  ASSERT_THAT(weft({"release", "disk"}), succeeds());
  EXPECT_ERROR(error_of([&] { runtime.connect(target); }), not_found);
  EXPECT_THAT(weft({"connect-args", "disk"}), fails(1, "disk"));
  ASSERT_THAT(weft({"acquire", "--size", "1M", "--name", "table"}), succeeds());
  EXPECT_THAT(weft({"connect-args", "table"}), fails(1, "only a block region"));
  EXPECT_THAT(weft({"acquire", "--kind", "tape", "--size", "1M", "--name", "x"}),
              fails(2, "memory, persistent or block"));
}

}  // namespace
}  // namespace weft::test
