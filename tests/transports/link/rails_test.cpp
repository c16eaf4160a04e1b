// Two rails of libfabric's tcp, on two links between network namespaces.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <unistd.h>

#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

constexpr std::uint64_t region_bytes = 16_MiB;
constexpr int no_namespaces = 77;

bool shell(const std::string& script) {
  return run({{"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; " + script}}).status == 0;
}

// Runs each line that it hears in a shell, but for "serve", which it answers with a ticket.
void be_the_server() {
  ASSERT_EQ(::unshare(CLONE_NEWNET), 0);
  say("moved");
  Bytes memory(region_bytes);
  std::optional<Region> region;
  for (std::string line; !(line = hear()).empty();) {
    if (line != "serve") {
      say(shell(line) ? "done" : "failed");
      continue;
    }
    const ScopedEnvironment rails({{"WEFT_FABRIC_ADDRESS", "10.77.0.2"}, {"WEFT_FABRIC_RAILS", "10.77.1.2"}});
    say(region.emplace(Runtime::open().expose(memory)).ticket());
  }
}

/// The calling process is the client. Rail N runs from its interface railN to the server's of that name.
class Hosts {
 public:
  Hosts() {
    server_.read_line();
    for (const std::string rail : {"0", "1"}) {
      const auto configure = [&](const char* host) {
        return fmt::format(
            "ip address add 10.77.{0}{1}/24 dev rail{0}; ip link set rail{0} up; ip link set lo up", rail,
            host);
      };
      if (!shell(fmt::format("ip link add rail{0} type veth peer name rail{0} netns {1}; {2}", rail,
                             server_.pid(), configure(".1")))) {
        ::_exit(no_namespaces);
      }
      at_server(configure(".2"));
      EXPECT_TRUE(eventually([&] { return shell("ip link show rail" + rail + " | grep -q 'state UP'"); }));
    }
    server_.write("serve\n");
    ticket = server_.read_line();
  }

  void at_server(const std::string& script) {
    server_.write(script + '\n');
    EXPECT_EQ(server_.read_line(), "done") << script;
  }

  /// The server's packets go nowhere, and no port says so.
  void silence(int rail) { at_server("ip route add blackhole 10.77." + std::to_string(rail) + ".1"); }

  static std::uint64_t bytes_sent(int rail) {
    const std::string counters = read_file("/proc/self/net/dev");
    std::istringstream fields(counters.substr(counters.find("rail" + std::to_string(rail) + ':') + 6));
    std::uint64_t value = 0;
    for (int field = 0; field < 9; ++field) fields >> value;
    return value;
  }

  /// How much each rail carries of a put of the whole region, whose bytes are then checked.
  static std::array<std::uint64_t, 2> put_all(Queue& queue, const Region& region, std::uint64_t seed) {
    const std::array before{bytes_sent(0), bytes_sent(1)};
    const Bytes bytes = noise(region_bytes, seed);
    EXPECT_OK(queue.put(region, 0, bytes));
    const std::array carried{bytes_sent(0) - before[0], bytes_sent(1) - before[1]};
    Bytes back(region_bytes);
    EXPECT_OK(queue.get(region, 0, back));
    EXPECT_TRUE(same_bytes(back, bytes));
    return carried;
  }

  static bool uses_both(Queue& queue, const Region& region) {
    const auto carried = put_all(queue, region, 9);
    return std::min(carried[0], carried[1]) >= region_bytes / 2;
  }

  std::string ticket;

 private:
  Process server_ = child(be_the_server);
};

void on_two_hosts(const std::function<void(Hosts&)>& body) {
  const Result result = child([&] {
                          if (!enter_new_network()) ::_exit(no_namespaces);
                          const ScopedEnvironment tcp({{"FI_PROVIDER", "tcp"}, {"FI_TCP_IFACE", ""}});
                          Hosts hosts;
                          body(hosts);
                        }).finish({}, 4 * patience);
  if (result.status == no_namespaces) GTEST_SKIP() << "cannot make two joined network namespaces";
  EXPECT_EQ(result.status, 0) << result.out << result.err;
}

std::string next_change(const Runtime& runtime, std::string_view words) {
  while (const std::optional<Event> event = runtime.next_event(patience)) {
    EXPECT_EQ(event->kind, Event::Kind::path_changed) << event->text;
    if (event->text.find(words) != std::string::npos) return event->text;
  }
  return "no event";
}

TEST(Rails, LargeTransfersAreStripedAndSmallOnesKeepToOneRail) {
  on_two_hosts([](Hosts& hosts) {
    const Runtime runtime = Runtime::open({.timeout = patience});
    const Region region = runtime.redeem(hosts.ticket);
    Queue queue = runtime.queue();
    EXPECT_TRUE(eventually([&] { return Hosts::uses_both(queue, region); }));

    const Layout rows = Layout::strided(100, {{40'000, 300}});
    Bytes packed = noise(rows.size(), 3), spread(rows.extent()), back(rows.size());
    EXPECT_OK(queue.put(region, 8, rows, packed));
    EXPECT_OK(queue.get(region, 8, spread));
    for (std::uint64_t row = 0; row < 40'000; ++row)
      copy(std::span(back).subspan(row * 100), std::span(spread).subspan(row * 300, 100));
    EXPECT_TRUE(same_bytes(back, packed));

    const std::array before{Hosts::bytes_sent(0), Hosts::bytes_sent(1)};
    for (int count = 0; count < 100; ++count)
      EXPECT_OK(queue.put(region, 0, std::span(packed).first(64_KiB)));
    EXPECT_LT(std::min(Hosts::bytes_sent(0) - before[0], Hosts::bytes_sent(1) - before[1]), 64_KiB);
  });
}

TEST(Rails, WorkLeavesAPortThatGoesDownAndReturnsWithIt) {
  on_two_hosts([](Hosts& hosts) {
    const Runtime runtime = Runtime::open({.timeout = patience});
    const Region region = runtime.redeem(hosts.ticket);
    Queue queue = runtime.queue();
    for (const std::string rail : {"rail0", "rail1"}) {
      ASSERT_TRUE(eventually([&] { return Hosts::uses_both(queue, region); }));
      const Bytes bytes = noise(region_bytes, rail.back());
      EXPECT_OK(queue.prepare(Operation::put(region, 0, bytes)));
      queue.submit();
      hosts.at_server("ip link set " + rail + " down");
      EXPECT_OK(finish_all(queue).at(0).error());
      Bytes back(region_bytes);
      EXPECT_OK(queue.get(region, 0, back));
      EXPECT_TRUE(same_bytes(back, bytes));
      EXPECT_THAT(next_change(runtime, "is down"), HasSubstr(rail));

      // What the lost connection still holds must not land over this once the link is back.
      const Bytes newer = noise(region_bytes, 5);
      EXPECT_OK(queue.put(region, 0, newer));
      hosts.at_server("ip link set " + rail + " up");
      EXPECT_THAT(next_change(runtime, "up again"), HasSubstr(rail));
      const std::uint64_t before = Hosts::bytes_sent(rail.back() - '0');
      EXPECT_TRUE(eventually([&] {
        EXPECT_OK(queue.get(region, 0, back));
        EXPECT_TRUE(same_bytes(back, newer));
        return Hosts::bytes_sent(rail.back() - '0') > before + 4_KiB;
      }));
    }
  });
}

TEST(Rails, ASilentRailsAtomicsAreReportedUnknownAndNeverRepeated) {
  on_two_hosts([](Hosts& hosts) {
    const Runtime runtime = Runtime::open({.timeout = 3s});
    const Region region = runtime.redeem(hosts.ticket);
    Queue queue = runtime.queue();
    ASSERT_TRUE(eventually([&] { return Hosts::uses_both(queue, region); }));
    const std::uint64_t before = Hosts::bytes_sent(0);
    const Bytes zeros(64_KiB);
    ASSERT_OK(queue.put(region, 0, zeros));
    hosts.silence(Hosts::bytes_sent(0) - before >= 64_KiB ? 0 : 1);

    // The requests arrive, and their answers are lost.
    const Bytes bytes = noise(100, 1);
    std::uint64_t loaded = 7;
    EXPECT_OK(queue.prepare(Operation::atomic(region, 0, Atomic::add, 1UL).tag(0)));
    EXPECT_OK(queue.prepare(Operation::put(region, 64, bytes).tag(1)));
    EXPECT_OK(queue.prepare(Operation::atomic(region, 8, Atomic::load, 0UL, &loaded).tag(2)));
    const std::vector<Completion> completions = finish_all(queue);
    EXPECT_ERROR(completions.at(0).error(), timed_out);
    EXPECT_EQ(completions.at(0).outcome(), Outcome::unknown);
    EXPECT_OK(completions.at(1).error());
    EXPECT_OK(completions.at(2).error());
    EXPECT_EQ(loaded, 0U);

    std::uint64_t sum = 0;
    EXPECT_OK(queue.fetch_add(region, 0, 1, sum));
    EXPECT_EQ(sum, 1U);
    Hosts::put_all(queue, region, 2);
    EXPECT_THAT(next_change(runtime, "has failed"), HasSubstr("timed out"));
  });
}

TEST(Rails, ARegionOpensWhileOneIsDownAndOperationsFailOnlyWhenAllAre) {
  on_two_hosts([](Hosts& hosts) {
    ASSERT_TRUE(shell("ip link set rail0 down"));
    const Runtime runtime = Runtime::open({.timeout = 3s});
    const Region region = runtime.redeem(hosts.ticket);
    Queue queue = runtime.queue();
    EXPECT_GE(Hosts::put_all(queue, region, 1)[1], region_bytes);

    ASSERT_TRUE(shell("ip link set rail1 down"));
    EXPECT_TRUE(
        failed_with(queue.put(region, 0, noise(region_bytes, 2)), {Errc::peer_lost, Errc::timed_out}));

    ASSERT_TRUE(shell("ip link set rail0 up"));
    EXPECT_TRUE(eventually([&] { return !queue.store(region, 0, 1UL); }));
    EXPECT_GE(Hosts::put_all(queue, region, 3)[0], region_bytes);
  });
}

}  // namespace
}  // namespace weft::test
