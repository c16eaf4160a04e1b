// Clients, memory servers and the service are killed again and again, and nothing is left behind.
#include <filesystem>
#include <random>
#include <set>

#include "tests/system/control/clients.hpp"

namespace weft::control {
namespace {

namespace fs = std::filesystem;

/// Where a process's descriptors lead.
std::vector<std::string> descriptors_of(pid_t pid) {
  std::vector<std::string> targets;
  for (const fs::directory_entry& entry : fs::directory_iterator(fmt::format("/proc/{}/fd", pid))) {
    std::error_code closed_meanwhile;
    targets.push_back(fs::read_symlink(entry, closed_meanwhile));
  }
  return targets;
}

std::ptrdiff_t memory_files_of(const test::Process& process) {
  const std::vector<std::string> targets = descriptors_of(process.pid());
  return std::count_if(targets.begin(), targets.end(),
                       [](const std::string& target) { return target.starts_with("/memfd:"); });
}

/// Notes what could outlast a process: the named shared memory that it maps, and its sockets.
class Traces {
 public:
  void note(const test::Process& process) {
    std::istringstream maps(test::read_file(fmt::format("/proc/{}/maps", process.pid())));
    for (std::string word; maps >> word;) {
      if (word.starts_with("/dev/shm/") || word.starts_with("/SYSV")) files_.insert(word);
    }
    const std::vector<std::string> inherited = descriptors_of(::getpid());
    for (const std::string& target : descriptors_of(process.pid())) {
      if (std::find(inherited.begin(), inherited.end(), target) != inherited.end()) continue;
      if (target.starts_with("socket:[")) sockets_.insert(target.substr(8, target.size() - 9));
    }
  }

  std::vector<std::string> remaining() const {
    std::vector<std::string> left;
    std::copy_if(files_.begin(), files_.end(), std::back_inserter(left),
                 [](const std::string& file) { return file.starts_with("/SYSV") || fs::exists(file); });
    for (const auto& [table, column] : {std::pair("/proc/net/tcp", 9), std::pair("/proc/net/unix", 6)}) {
      std::istringstream lines(test::read_file(table));
      for (std::string line; std::getline(lines, line);) {
        std::istringstream words(line);
        std::string inode;
        for (int index = 0; index <= column; ++index) words >> inode;
        if (sockets_.contains(inode)) left.push_back(line);
      }
    }
    return left;
  }

 private:
  std::set<std::string> files_;
  std::set<std::string> sockets_;
};

TEST(KILL_SUITE, LeaveNoFileSocketOrCapacityBehind) {
  const test::TemporaryDirectory scratch;
  test::FabricOptions options = patient("3s");
  options.environment.insert({{"TMPDIR", scratch.path()}, {"FI_PROVIDER", "tcp"}});
  test::Fabric fabric(options);
  test::Daemon& agent = fabric.add_agent({.memory = "1G"});
  const std::ptrdiff_t idle_files = memory_files_of(agent.process());
  const auto client = connect(fabric);
  const auto start_holder = [&](bool mapped) {
    test::Command command{{test::test_program("control_holder"), mapped ? "mappable" : "any"},
                          fabric.environment(),
                          scratch.path()};
    if (!mapped) command.environment["WEFT_TRANSPORT"] = "fabric";
    return test::Process(command);
  };

  Traces traces;
  std::mt19937 random(7);
  for (int round = 0; round < KILL_ROUNDS; ++round) {
    test::Process mapped = start_holder(true);
    test::Process remote = start_holder(false);
    ASSERT_EQ(mapped.read_line(), "pool0 mapped");
    ASSERT_EQ(remote.read_line(), "pool0 fabric");
    traces.note(mapped);
    traces.note(remote);
    // This one dies at some point of its start, which may be in the middle of its acquire.
    test::Process starting = start_holder(true);
    std::this_thread::sleep_for(random() % 60 * 1ms);
    starting.kill();
    // The last round spares the daemons, so that expiry alone has to clear up after it.
    if (round % 3 != 2 && round + 1 < KILL_ROUNDS) {
      test::Daemon& victim = round % 3 == 0 ? agent : fabric.service();
      traces.note(victim.process());
      victim.restart();
    }
    mapped.kill();
    remote.kill();
  }

  EXPECT_TRUE(eventually([&] { return all_free(*client) && client->leases().empty(); }));
  EXPECT_TRUE(eventually([&] { return memory_files_of(agent.process()) == idle_files; }));
  EXPECT_THAT(traces.remaining(), testing::IsEmpty());
  EXPECT_TRUE(fs::is_empty(scratch.path()));
  const std::string sources = call_once(fabric, "GET", uri::sources).body;
  EXPECT_THAT(sources, testing::HasSubstr("\"Members@odata.count\":1,"));
  EXPECT_EQ(start_holder(true).read_line(), "pool0 mapped");
}

}  // namespace
}  // namespace weft::control
