// Regions whose tickets name different rails of one server, all on loopback.
#include "tests/support/checks.hpp"
#include "transports/tether/channel.hpp"
#include "transports/tether/socket.hpp"

namespace weft::test {
namespace {

constexpr std::uint64_t region_bytes = 4_MiB;

/// A rail that leads to the test itself.
class Decoy {
 public:
  base::Rail rail() const { return tether::Address::of(listener_.get()).rail(); }

  /// Closes each connection that waits, and returns how many there have been.
  unsigned hang_up() {
    while (tether::accept_from(listener_.get())) ++calls_;
    return calls_;
  }

  /// Answers as a server does that has no provider on this rail.
  void decline() {
    if (base::Fd socket = tether::accept_from(listener_.get())) channel_.emplace(std::move(socket));
    if (!channel_) return;
    while (const std::optional<tether::Parcel> request = channel_->receive()) {
      tether::Message reply{
          .kind = tether::Kind::reply, .call = request->message.call, .handle = request->message.handle};
      if (request->message.kind == tether::Kind::attach) reply.status = WEFT_ERROR_NO_PATH;
      ++heard[request->message.kind];
      channel_->send(reply);
    }
  }

  std::map<tether::Kind, unsigned> heard;

 private:
  base::Fd listener_ = tether::Address(tether::ip_rail("127.0.0.1", 0)).listen();
  std::optional<tether::Channel> channel_;
  unsigned calls_ = 0;
};

class RailSets : public testing::Test {
 protected:
  RailSets() {
    std::erase_if(rails, [](const base::Rail& rail) { return rail.kind != base::Rail::Kind::ip; });
  }

  Region over(std::vector<base::Rail> chosen) const {
    base::Descriptor narrowed = descriptor;
    narrowed.extents.at(0).copies.at(0).rails = std::move(chosen);
    return runtime.redeem(base::to_text(narrowed));
  }

  const ScopedEnvironment tcp{Environment{{"FI_PROVIDER", "tcp"}}};
  Process server = child([] {
    const ScopedEnvironment more(Environment{{"WEFT_FABRIC_RAILS", "127.0.0.2,127.0.0.3,127.0.0.4"}});
    Bytes memory(region_bytes);
    const Region region = Runtime::open().expose(memory);
    say(region.ticket());
    hear();
  });
  const base::Descriptor descriptor = base::parse_descriptor(server.read_line());
  std::vector<base::Rail> rails = descriptor.extents.at(0).copies.at(0).rails;
  const Runtime runtime = Runtime::open({.timeout = 5s});
  Queue queue = runtime.queue();
};

TEST_F(RailSets, OneQueueKeepsEachRegionToItsOwnRails) {
  ASSERT_EQ(rails.size(), 4U);
  const std::array regions{over({rails[0], rails[1], rails[3]}), over({rails[0], rails[2], rails[3]}),
                           over({rails[0], rails[3]})};
  for (std::uint64_t turn = 0; turn < 3 * regions.size(); ++turn) {
    const Bytes bytes = noise(region_bytes, turn);
    Bytes back(region_bytes);
    EXPECT_OK(queue.put(regions.at(turn % regions.size()), 0, bytes));
    EXPECT_OK(queue.get(regions.at((turn + 1) % regions.size()), 0, back));
    EXPECT_TRUE(same_bytes(back, bytes));
  }
}

TEST_F(RailSets, ARailThatHasDeclinedTheRegionIsGivenNoWork) {
  Decoy decoy;
  std::jthread serving([&](const std::stop_token& stop) {
    EXPECT_TRUE(eventually([&] { return decoy.decline(), stop.stop_requested(); }));
  });
  {
    const Region region = over({decoy.rail(), rails[0]});
    EXPECT_OK(queue.store(region, 0, 1UL));
    server.kill();
    EXPECT_ERROR(queue.store(region, 0, 2UL), peer_lost);
  }
  serving = {};
  EXPECT_EQ(decoy.heard[tether::Kind::attach], 1U);
  EXPECT_EQ(decoy.heard[tether::Kind::open_session], 0U);
}

TEST_F(RailSets, ARailThatKeepsFailingIsProbedEverMoreRarely) {
  Decoy decoy;
  const Region region = over({rails[0], decoy.rail()});
  const Bytes bytes = noise(1_MiB, 1);
  const Clock::time_point start = Clock::now();
  // The first call brings the region. The probes follow after pauses of 250 and 500 ms.
  ASSERT_TRUE(eventually([&] {
    EXPECT_OK(queue.put(region, 0, bytes));
    return decoy.hang_up() >= 4;
  }));
  EXPECT_GE(Clock::now() - start, 750ms);
}

}  // namespace
}  // namespace weft::test
