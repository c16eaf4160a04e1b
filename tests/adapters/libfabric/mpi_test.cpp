// Other people's programs on the provider: libfabric's own, Open MPI, MPICH and NetPIPE.
#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>

#include "tests/support/files.hpp"
#include "tests/support/hosts.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

using test::operator+;  // NOLINT(misc-unused-using-decls): the one below would hide it

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

/// What one process has sent, by its own count.
struct Sent {
  unsigned long ring, single_copy, verbs, fabric;
};

std::vector<Sent> sent_by_each(const std::string& errors) {
  std::vector<Sent> found;
  std::istringstream lines(errors);
  for (std::string line; std::getline(lines, line);) {
    Sent sent{};
    if (std::sscanf(line.c_str(),
                    "weft: process %*d sent bytes ring=%lu single_copy=%lu verbs=%lu fabric=%lu", &sent.ring,
                    &sent.single_copy, &sent.verbs, &sent.fabric) == 4) {
      found.push_back(sent);
    }
  }
  return found;
}

class Programs : public testing::Test {
 protected:
  void SetUp() override {
#ifdef SANITIZED
    GTEST_SKIP() << "a provider that is built with a sanitizer loads only into programs that are";
#endif
  }

  const TemporaryDirectory folder;
  const Environment environment{{"FI_PROVIDER_PATH", build_path("lib")}, {"WEFT_STATS", "1"}};
};

#ifndef WITH_MPICH
class Libfabric : public Programs {};

TEST_F(Libfabric, FiInfoListsTheProviderAndItsParameters) {
  EXPECT_THAT(run({{"fi_info", "-p", "weft"}, environment}).out, HasSubstr("provider: weft"));
  EXPECT_THAT(run({{"fi_info", "-e"}, environment}).out, HasSubstr("FI_WEFT_SINGLE_COPY"));
}

// It listens on every address, so it gets a network of its own.
TEST_F(Libfabric, FiPingpongChecksItsBytesInBothModes) {
  std::optional<Host> host;
  try {
    host.emplace(Words{"unshare", "--user", "--map-root-user", "--net", "--uts"}).shell("ip link set lo up");
  } catch (const std::exception& error) {
    GTEST_SKIP() << "cannot make a network namespace: " << error.what();
  }
  for (const char* mode : {"msg", "tagged"}) {
    const Words command =
        host->inside({"fi_pingpong", "-p", "weft", "-e", "rdm", "-c", "-m", mode, "-I", "5"});
    Process server({command, environment});
    // Its port is 47592, and the state of listening is 0A.
    ASSERT_TRUE(eventually([&] {
      return read_file("/proc/" + host->pid() + "/net/tcp").find(":B9E8 00000000:0000 0A") !=
             std::string::npos;
    })) << server.errors();
    const Result client = run({command + Words{"127.0.0.1"}, environment});
    EXPECT_EQ(client.status, 0) << client.err;
    EXPECT_EQ(server.wait(), 0) << server.errors();
    const Sent sent = sent_by_each(client.err).at(0);
    EXPECT_GT(sent.ring + sent.single_copy, 5 << 20);
  }
}
#endif

struct Mpi {
  const char* name;
  Words compiler;
  Words launcher;
  const char* host_flag;
  const char* agent_variable;
  const char* interface_variable;
  Words to_outlive_a_rank;
};

#ifdef WITH_MPICH
const Mpi mpi{"MPICH",
              {"env", "MPICH_CC=cc", source_path("build/mpich/bin/mpicc"),
               "-Wl,-rpath," + source_path("build/mpich/lib")},
              {source_path("build/mpich/bin/mpiexec")},
              "-hosts",
              "HYDRA_LAUNCHER_EXEC",
              "HYDRA_IFACE",
              {}};
#define Suite Mpich
#else
const Mpi mpi{"Open MPI",
              {"mpicc.openmpi"},
              {"mpirun.openmpi", "--oversubscribe", "--allow-run-as-root"},
              "--host",
              "OMPI_MCA_plm_rsh_agent",
              "OMPI_MCA_oob_tcp_if_include",
              {"--enable-recovery"}};
#define Suite OpenMpi
#endif

class Suite : public Programs {
 protected:
  void SetUp() override {
    Programs::SetUp();
    if (IsSkipped()) return;
    if (mpi.launcher[0].starts_with('/') && !std::filesystem::exists(mpi.launcher[0]))
      GTEST_SKIP() << mpi.name << " is missing; `./dev test --all` installs it with micromamba";
    const Result built = run(
        {mpi.compiler + Words{"-pthread", "-o", suite, source_path("tests/adapters/libfabric/mpi_suite.c")}});
    ASSERT_EQ(built.status, 0) << built.err;
  }

  Command launch(const Words& words, const Environment& more = {}) const {
    return {
        Words{program("weft"), "run", "--mpi", "--"} + mpi.launcher + words,
        Environment{{"WEFT_STATS", "1"}, {"TMPDIR", folder.path()}, {mpi.interface_variable, "lo"}} + more,
        folder.path()};
  }

  static std::vector<Sent> finish(const Command& command, std::size_t ranks) {
    const Result result = run(command, {}, 5min);
    EXPECT_EQ(result.status, 0) << result.out << result.err;
    std::vector<Sent> sent = sent_by_each(result.err);
    EXPECT_EQ(sent.size(), ranks) << result.err;
    return sent;
  }

  const std::string suite = folder / "suite";
  const Words all_parts{"point_to_point", "probes",    "datatypes",
                        "collectives",    "one_sided", "allocated_window"};
};

TEST_F(Suite, PassesOnOneHostAndWeftCarriesTheBytes) {
  for (const Sent& sent : finish(launch(Words{"-n", "3", suite} + all_parts), 3)) {
    EXPECT_GT(sent.ring + sent.single_copy, 2'000'000);
    EXPECT_EQ(sent.fabric, 0);
  }
}

TEST_F(Suite, PassesOverTcp) {
  for (const Sent& sent :
       finish(launch(Words{"-n", "2", suite} + all_parts, {{"WEFT_TRANSPORT", "fabric"}}), 2))
    EXPECT_GT(sent.fabric, 2'000'000);
}

TEST_F(Suite, OneSidedOperationsAreCarriedByWeftToo) {
  for (const Sent& sent : finish(launch({"-n", "2", suite, "one_sided"}), 2))
    EXPECT_GT(sent.ring + sent.single_copy, 2'000'000);
}

TEST_F(Suite, PassesWithThreads) {
  for (const char* transport : {"auto", "fabric"}) {
    for (const Sent& sent :
         finish(launch({"-n", "2", suite, "threads", "one_sided"}, {{"WEFT_TRANSPORT", transport}}), 2))
      EXPECT_GT(sent.ring + sent.single_copy + sent.fabric, 3'000'000);
  }
}

TEST_F(Suite, ADeadRankEndsAReceiveFromIt) {
  // MPICH's launcher kills every rank when it sees one die, so a shell stands in for each until both end.
  const std::string script = R"sh("$0" death >>said 2>&1; echo >>ended
                                  until [ "$(wc -l <ended)" = 2 ]; do sleep 0.1; done)sh";
  run(launch(mpi.to_outlive_a_rank + Words{"-n", "2", "sh", "-c", script, suite}));
  EXPECT_THAT(read_file(folder / "said"),
              testing::AnyOf(HasSubstr("the receive failed"), HasSubstr("reset by peer")));
}

TEST_F(Suite, FourRanksOnTwoHostsUseBothPathsAtOnce) {
  std::optional<TwoHosts> hosts;
  try {
    hosts.emplace();
  } catch (const std::exception& error) {
    GTEST_SKIP() << "cannot make two joined network namespaces: " << error.what();
  }
  // As ssh does, it starts with none of the caller's variables.
  const std::string agent = folder.write(
      "agent",
      "#!/bin/sh\nwhile case $1 in -*) ;; *) false ;; esac; do shift; done\nshift\nexec nsenter --target " +
          hosts->node.pid() + " --net --uts env -i PATH=\"$PATH\" TMPDIR=\"$TMPDIR\" sh -c \"$*\"\n");
  std::filesystem::permissions(agent, std::filesystem::perms::owner_all);
  Command command = launch(Words{mpi.host_flag, "10.77.0.1:2,10.77.0.2:2", "-n", "4", suite, "point_to_point",
                                 "probes", "datatypes", "collectives", "one_sided"},
                           {{mpi.agent_variable, agent},
                            {mpi.interface_variable, "wire"},
                            {"HYDRA_LAUNCHER", "ssh"},
                            {"OMPI_MCA_mpi_yield_when_idle", "1"},
                            {"FI_WEFT_INTERFACE", "wire"},
                            {"FI_TCP_IFACE", "wire"}});
  command.argv = hosts->head.inside(command.argv);
  for (const Sent& sent : finish(command, 4)) {
    EXPECT_GT(sent.ring + sent.single_copy, 100'000);
    EXPECT_GT(sent.fabric, 100'000);
  }
}

TEST_F(Suite, StartsOnALinkThatHasNoCarrierYet) {
  std::optional<Host> host;
  try {
    host.emplace(Words{"unshare", "--user", "--map-root-user", "--net", "--uts"})
        .shell(
            "ip link add wire type veth peer name far; ip address add 10.77.0.1/24 dev wire; "
            "ip link set wire up; ip link set lo up");
  } catch (const std::exception& error) {
    GTEST_SKIP() << "cannot make a network namespace: " << error.what();
  }
  Command command =
      launch({"-n", "2", suite, "probes"},
             {{"WEFT_TRANSPORT", "fabric"}, {"FI_WEFT_INTERFACE", "wire"}, {"FI_TCP_IFACE", "wire"}});
  command.argv = host->inside(command.argv);
  for (const Sent& sent : finish(command, 2)) EXPECT_GT(sent.fabric, 0);
}

#ifndef WITH_MPICH
TEST_F(Suite, NetpipeFindsEveryByteIntact) {
  for (const char* transport : {"auto", "fabric"}) {
    const Result result = run(
        launch({"-n", "2", "NPopenmpi", "-i", "-n", "3", "-u", "2100000"}, {{"WEFT_TRANSPORT", transport}}),
        {}, 5min);
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_THAT(result.err, HasSubstr("Integrity check passed"));
    EXPECT_THAT(result.err, testing::Not(HasSubstr("failed")));
    const Sent sent = sent_by_each(result.err).at(0);
    EXPECT_GT(sent.ring + sent.single_copy + sent.fabric, 10'000'000);
  }
}
#endif

}  // namespace
}  // namespace weft::test
