// weft pools, leases, acquire, release, put and get, against a running fabric.

#include <fcntl.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <random>

#include "tests/tools/command.hpp"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

std::string noise(std::size_t size) {
  std::string bytes(size, '\0');
  std::minstd_rand random(size);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

class Regions : public testing::Test {
 protected:
  Regions() { fabric.add_agent({.memory = "64M", .pool = "dram"}); }

  Command command(std::vector<std::string> words) const {
    Command made = weft_command(std::move(words), fabric.environment() + extra);
    made.directory = folder.path();
    return made;
  }
  Result weft(std::vector<std::string> words, std::string_view input = {}) const {
    return run(command(std::move(words)), input);
  }
  void acquire(const char* size) const {
    ASSERT_THAT(weft({"acquire", "--size", size, "--name", "r"}), succeeds());
  }

  Fabric fabric;
  Environment extra;
  const TemporaryDirectory folder;
};

TEST_F(Regions, ARegionOutlivesItsCommandUntilItIsReleased) {
  const Result made =
      weft({"acquire", "--size", "4 mib", "--name", "r", "--pool", "dram", "--tier", "Latency", "--json"});
  ASSERT_THAT(made, succeeds());
  EXPECT_EQ(json::parse(made.out),
            (json{{"name", "r"}, {"pool", "dram"}, {"size_bytes", 4 << 20}, {"path", "mapped"}}));

  const json lease = json::parse(weft({"leases", "--json"}).out).at(0);
  EXPECT_EQ(lease["name"], "r");
  EXPECT_EQ(lease["kept"], true);
  EXPECT_EQ(lease["holders"], 0);
  const auto free_bytes = [&] { return json::parse(weft({"pools", "--json"}).out).at(0)["free_bytes"]; };
  EXPECT_EQ(free_bytes(), 60 << 20);
  EXPECT_THAT(weft({"leases"}).out, testing::ContainsRegex("^NAME +POOL.*\nr +dram +4 MiB +yes"));

  EXPECT_THAT(weft({"release", "r"}), succeeds());
  EXPECT_EQ(weft({"leases", "--json"}).out, "[]\n");
  EXPECT_TRUE(eventually([&] { return free_bytes() == 64 << 20; }));
}

TEST_F(Regions, RefusalsNameTheirCause) {
  acquire("1M");
  EXPECT_THAT(weft({"acquire", "--size", "1M", "--name", "r"}), fails(1, "name"));
  EXPECT_THAT(weft({"acquire", "--size", "1G", "--name", "s"}), fails(1, "1 GiB", "dram"));
  EXPECT_THAT(weft({"release", "absent"}), fails(1, "absent"));
  EXPECT_THAT(weft({"put", "r", "absent.bin"}), fails(1, "absent.bin", "No such file"));
  EXPECT_THAT(weft({"put", "r", "."}), fails(1, "directory"));
  EXPECT_THAT(weft({"get", "r", "absent/out"}), fails(1, "absent/out", "No such file"));
  EXPECT_THAT(weft({"get", "r", "/dev/full"}), fails(1, "No space"));
  EXPECT_THAT(weft({"get", "r", "-", "--offset", "2M"}), fails(1, "past the end"));
  EXPECT_THAT(weft({"get", "r", "-", "--offset", "1", "--size", "1M"}), fails(1, "1048575"));
}

TEST_F(Regions, AFileComesBackOnEitherPath) {
  acquire("10M");
  for (const std::string path : {"mapped", "fabric"}) {
    extra = {{"WEFT_TRANSPORT", path}};
    const std::string bytes = noise((9 << 20) + path.front());
    ASSERT_THAT(weft({"put", "r", folder.write("in", bytes), "--offset", "3"}), succeeds());
    ASSERT_THAT(weft({"get", "r", "out", "--offset", "3", "--size", std::to_string(bytes.size())}),
                succeeds());
    EXPECT_TRUE(read_file(folder / "out") == bytes) << path;
  }
}

TEST_F(Regions, GetGivesTheRegionToItsEndAndDashIsAStream) {
  acquire("10");
  EXPECT_THAT(weft({"put", "r", "-", "--offset", "2"}, "abc"), succeeds());
  EXPECT_THAT(weft({"put", "r", "-", "--size", "1"}, "xyz"), succeeds());
  EXPECT_THAT(weft({"put", "r", "-"}, ""), succeeds());
  EXPECT_EQ(weft({"get", "r", "-"}).out, std::string("x\0abc\0\0\0\0\0", 10));
  EXPECT_EQ(weft({"get", "r", "/dev/stdout", "--offset", "4"}).out, std::string("c\0\0\0\0\0", 6));
}

TEST_F(Regions, WhatDoesNotFitIsRefusedBeforeAnythingIsWritten) {
  acquire("5M");
  const std::string bytes = noise((5 << 20) + 1);
  EXPECT_THAT(weft({"put", "r", folder.write("in", bytes)}), fails(1, "does not fit", "5242880"));
  EXPECT_THAT(weft({"put", "r", "-"}, bytes), fails(1, "does not fit"));
  EXPECT_THAT(weft({"put", "r", "/dev/urandom"}), fails(1, "does not fit"));
  EXPECT_THAT(weft({"put", "r", "-", "--size", "4"}, "abc"), fails(1, "has 3 bytes"));
  EXPECT_TRUE(weft({"get", "r", "-"}).out == std::string(5 << 20, '\0'));
}

TEST_F(Regions, AFailedOrKilledGetLeavesTheOldFileAndNothingElse) {
  acquire("1M");
  folder.write("out", "precious");
  EXPECT_THAT(weft({"get", "absent", "out"}), fails(1, "absent"));
  for (const auto on_full : {SIG_IGN, SIG_DFL}) {
    Command get = command({"get", "r", "out"});
    get.before_exec = [on_full] {
      const rlimit small{64 << 10, 64 << 10};
      const rlimit none{};
      ::setrlimit(RLIMIT_FSIZE, &small);
      ::setrlimit(RLIMIT_CORE, &none);
      std::signal(SIGXFSZ, on_full);
    };
    EXPECT_EQ(run(get).status, on_full == SIG_IGN ? 1 : 128 + SIGXFSZ);
  }
  EXPECT_EQ(read_file(folder / "out"), "precious");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST_F(Regions, GetKeepsAFilesModeAndWritesThroughALink) {
  acquire("4K");
  fs::permissions(folder.write("private", "old"), fs::perms(0640));
  fs::create_symlink("private", folder / "link");
  EXPECT_THAT(weft({"get", "r", "link"}), succeeds());
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(fs::file_size(folder / "private"), 4096U);
  EXPECT_EQ(fs::status(folder / "private").permissions(), fs::perms(0640));
}

TEST_F(Regions, GetMakesTheFileThatADanglingLinkNames) {
  acquire("4K");
  fs::create_directory(folder / "sub");
  fs::create_symlink("sub/next", folder / "link");
  fs::create_symlink("new", folder / "sub/next");
  EXPECT_THAT(weft({"get", "r", "link"}), succeeds());
  EXPECT_EQ(fs::file_size(folder / "sub/new"), 4096U);

  fs::create_symlink("absent/new", folder / "astray");
  EXPECT_THAT(weft({"get", "r", "astray"}), fails(1, "No such file"));
  for (const char* link : {"link", "sub/next", "astray"}) EXPECT_TRUE(fs::is_symlink(folder / link)) << link;
}

TEST_F(Regions, OnlyATerminalGetsAProgressBar) {
  acquire("16M");
  Command get = command({"get", "r", "/dev/null"});
  EXPECT_EQ(run(get).err, "");

  const base::Fd terminal(::posix_openpt(O_RDWR | O_NOCTTY));
  if (!terminal || ::unlockpt(terminal.get()) != 0) GTEST_SKIP() << "there are no pseudo-terminals here";
  const base::Fd screen(::open(::ptsname(terminal.get()), O_RDWR | O_NOCTTY));
  get.before_exec = [&] { ::dup2(screen.get(), STDERR_FILENO); };
  ASSERT_THAT(run(get), succeeds());
  ASSERT_EQ(::write(screen.get(), "$", 1), 1);
  std::string shown;
  for (char letter = 0; ::read(terminal.get(), &letter, 1) == 1 && letter != '$';) shown += letter;
  EXPECT_THAT(shown, testing::HasSubstr("25%  4 MiB of 16 MiB"));
}

}  // namespace
}  // namespace weft::test
