// Peers in other processes: their death, what the kernel forbids them, and what they leave behind.
#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <filesystem>

#include "tests/adapters/libfabric/node.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

constexpr std::size_t large_bytes = 1 << 20;

/// Runs `body` in a child whose node has the parent's at address 0. It must start before the parent has a
/// node.
Process start_peer(
    const std::function<void(Node&)>& body, const std::function<void()>& prepare = [] {}) {
  return child([&] {
    prepare();
    Node node;
    say(node.name());
    node.meet(hear());
    body(node);
  });
}

void introduce(const Node& node, Process& peer) {
  node.meet(peer.read_line());
  peer.write(node.name() + '\n');
}

void echo(const Node& node) {
  Bytes bytes(large_bytes);
  for (int round = 0; round < 20; ++round) {
    must(fi_recv(node.ep, bytes.data(), bytes.size(), nullptr, 0, nullptr));
    node.done();
    must(fi_send(node.ep, bytes.data(), bytes.size(), nullptr, 0, nullptr));
    node.done();
  }
}

void expect_echoes(const Node& node) {
  for (int round = 0; round < 20; ++round) {
    const Bytes sent = noise(large_bytes, round);
    Bytes received(large_bytes);
    must(fi_recv(node.ep, received.data(), large_bytes, nullptr, 0, nullptr));
    must(fi_send(node.ep, sent.data(), large_bytes, nullptr, 0, nullptr));
    for (int i = 0; i < 2; ++i) node.done();
    ASSERT_TRUE(same_bytes(received, sent));
  }
}

bool forbid(int call) {
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(call), 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{steps.size(), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

class OtherProcess : public testing::TestWithParam<Way> {
 protected:
  ScopedEnvironment settings{GetParam().environment};
};

TEST_P(OtherProcess, EchoesLargeMessages) {
  Process peer = start_peer(echo);
  const Node node;
  introduce(node, peer);
  expect_echoes(node);
  EXPECT_TRUE(passes(peer));
}

TEST_P(OtherProcess, ItsDeathEndsAllThatWaitsForItAndNothingElse) {
  const auto shared_files = [] {
    return std::ranges::count_if(std::filesystem::directory_iterator("/dev/shm"), [](const auto& entry) {
      return entry.path().filename().native().find("weft") != std::string::npos && !entry.is_directory();
    });
  };
  const auto files_before = shared_files();
  Process peer = start_peer([](const Node& node) {
    const Bytes offered(large_bytes);
    must(fi_tsend(node.ep, offered.data(), large_bytes, nullptr, 0, 1, nullptr));
    Node::retry([&] { return fi_tinject(node.ep, "a", 1, 0, 2); });
    must(fi_trecv(node.ep, nullptr, 0, nullptr, 0, 9, 0, nullptr));
    node.done();
    must(fi_tsend(node.ep, "b", 1, nullptr, 0, 3, nullptr));
    node.done();
    hear();
  });
  const Node node({.with_events = true});
  introduce(node, peer);
  Bytes bytes(large_bytes);
  must(fi_trecv(node.ep, bytes.data(), 1, nullptr, 0, 3, 0, nullptr));
  Node::retry([&] { return fi_tinject(node.ep, "", 0, 0, 9); });
  node.done();

  must(fi_trecv(node.ep, bytes.data(), 1, nullptr, FI_ADDR_UNSPEC, 5, 0, context(5)));
  must(fi_trecv(node.ep, bytes.data(), 1, nullptr, 0, 4, 0, nullptr));
  must(fi_tsend(node.ep, bytes.data(), large_bytes, nullptr, 0, 4, nullptr));
  must(fi_read(node.ep, bytes.data(), 8, nullptr, 0, 0, 0, nullptr));
  peer.kill();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(node.next().err, FI_ECONNRESET);
  fi_weft_event event{};
  EXPECT_EQ(node.next_event(bytes_of(event)), static_cast<int>(FI_WEFT_EVENT));
  EXPECT_EQ(std::pair(event.kind, event.addr), (std::pair<std::uint32_t, fi_addr_t>(FI_WEFT_PEER_GONE, 0)));

  must(fi_trecv(node.ep, bytes.data(), large_bytes, nullptr, 0, 2, 0, nullptr));
  EXPECT_EQ(node.done().len, 1) << "what has arrived stays";
  must(fi_trecv(node.ep, bytes.data(), large_bytes, nullptr, 0, 1, 0, nullptr));
  EXPECT_EQ(node.next().err, FI_ECONNRESET) << "what was only offered is gone";
  const fi_msg_tagged probe{.addr = 0, .tag = 1};
  must(fi_trecvmsg(node.ep, &probe, FI_PEEK));
  EXPECT_EQ(node.next().err, FI_ECONNRESET);
  EXPECT_EQ(fi_tinject(node.ep, "", 0, 0, 0), -FI_ECONNRESET);

  const fi_addr_t self = node.meet(node.name());
  Node::retry([&] { return fi_tinject(node.ep, "c", 1, self, 5); });
  EXPECT_EQ(node.done().op_context, context(5));
  EXPECT_EQ(shared_files(), files_before);
}

TEST_P(OtherProcess, OneThatDiedUnmetFailsAReceiveFromIt) {
  Process peer = start_peer([](const Node&) { hear(); });
  const Node node;
  introduce(node, peer);
  peer.kill();
  must(fi_recv(node.ep, nullptr, 0, nullptr, 0, nullptr));
  EXPECT_EQ(node.next().err, FI_ECONNRESET);
}

TEST_P(OtherProcess, OneThatIsBusyForLongIsNotDead) {
  const ScopedEnvironment hasty(Environment{{"WEFT_TIMEOUT", "200ms"}});
  Process peer = start_peer(echo);
  const Node node;
  const std::string name = peer.read_line();
  node.meet(name);
  must(fi_trecv(node.ep, nullptr, 0, nullptr, 0, 1, 0, nullptr));
  must(fi_tsend(node.ep, nullptr, 0, nullptr, 0, 1, nullptr));
  for (const auto end = Clock::now() + 600ms; Clock::now() < end;) Node::advance_all();
  peer.write(node.name() + '\n');
  node.done();
  expect_echoes(node);
}

ON_EVERY_WAY(OtherProcess);

// The side that sends first makes the connection, and the other one takes it.
TEST(HalfReadMessage, DoesNotKeepItsReceiverFromClosing) {
  const ScopedEnvironment settings(Environment{{"WEFT_TRANSPORT", "fabric"}});
  constexpr std::size_t more_than_sockets_hold = 256 << 20;
  for (const bool receiver_connects : {true, false}) {
    EXPECT_TRUE(passes(child([&] {
      Process peer = start_peer([&](const Node& node) {
        if (receiver_connects) {
          must(fi_recv(node.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, nullptr));
          node.done();
        }
        const Bytes offered(more_than_sockets_hold, std::byte{1});
        must(fi_send(node.ep, offered.data(), offered.size(), nullptr, 0, nullptr));
        node.next();
      });
      Bytes bytes(more_than_sockets_hold);
      const Node node;
      introduce(node, peer);
      if (receiver_connects) Node::retry([&] { return fi_inject(node.ep, "", 0, 0); });
      must(fi_recv(node.ep, bytes.data(), bytes.size(), nullptr, FI_ADDR_UNSPEC, nullptr));
      // They take turns, or a sender that keeps pace could deliver it all within one call.
      ASSERT_TRUE(eventually([&] {
        peer.freeze();
        for (int turn = 0; turn < 1000; ++turn) Node::advance_all();
        if (bytes.front() != std::byte{}) return true;
        peer.signal(SIGCONT);
        return false;
      }));
      EXPECT_EQ(bytes.back(), std::byte{});
    }))) << receiver_connects;
  }
}

TEST(LargeLocalMessages, ArriveWhereTheKernelForbidsCopiesBetweenProcesses) {
  if (!passes(child([] { ASSERT_TRUE(forbid(SYS_process_vm_readv)); })))
    GTEST_SKIP() << "there is no seccomp";
  const ScopedEnvironment settings(Environment{{"FI_WEFT_SINGLE_COPY", "always"}});
  for (const int call : {SYS_process_vm_readv, SYS_process_vm_writev}) {
    for (const bool from_the_start : {true, false}) {
      EXPECT_TRUE(passes(child([&] {
        Process peer = start_peer(
            [&](const Node& node) {
              echo(node);
              forbid(call);
              echo(node);
            },
            [&] { from_the_start&& forbid(call); });
        const Node node;
        introduce(node, peer);
        expect_echoes(node);
        expect_echoes(node);
        EXPECT_TRUE(passes(peer));
      }))) << call
           << ' ' << from_the_start;
    }
  }
}

TEST(Strangers, WithoutTheSecretAreNotHeard) {
  const Node a;
  const Node b;
  std::string name = b.name();
  name.back() = name.back() == '0' ? '1' : '0';
  must(fi_recv(b.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, nullptr));
  const fi_msg message{.addr = a.meet(name)};
  must(fi_sendmsg(a.ep, &message, FI_DELIVERY_COMPLETE));
  EXPECT_EQ(a.next().err, FI_ECONNRESET);
  EXPECT_FALSE(b.poll());
}

TEST(OtherHost, OnLoopbackGivesAnErrorThatNamesTheSetting) {
  if (!passes(child([] { ASSERT_TRUE(enter_new_network()); })))
    GTEST_SKIP() << "it needs a network namespace";
  Process peer = start_peer(
      [](const Node& node) {
        must(fi_send(node.ep, "x", 1, nullptr, 0, nullptr));
        EXPECT_EQ(node.next().err, FI_EHOSTUNREACH);
      },
      [] {
        enter_new_network();
        run({{"ip", "link", "set", "lo", "up"}});
      });
  const Node node;
  introduce(node, peer);
  EXPECT_TRUE(passes(peer));
  EXPECT_THAT(peer.errors(), HasSubstr("set FI_WEFT_INTERFACE"));
}

TEST(InnerProvider, CarriesWeftUnderAnyFilterAndWithStrictRegistration) {
  for (const Environment& environment : std::vector<Environment>{{{"FI_PROVIDER", "weft"}},
                                                                 {{"FI_PROVIDER", "weft,tcp"}},
                                                                 {{"WEFT_FABRIC_STRICT_REGISTRATION", "1"}},
                                                                 {{"WEFT_FABRIC_ONE_SIDED", "0"}}}) {
    const ScopedEnvironment settings(environment + Environment{{"WEFT_TRANSPORT", "fabric"}});
    EXPECT_TRUE(passes(child([] {
      Process peer = start_peer(echo);
      const Node node;
      introduce(node, peer);
      expect_echoes(node);
      EXPECT_TRUE(passes(peer));
    }))) << environment.begin()->first
         << '=' << environment.begin()->second;
  }
}

}  // namespace
}  // namespace weft::test
