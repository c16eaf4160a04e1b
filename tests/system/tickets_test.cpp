// Processes that reach one another's memory by tickets, with no service.
#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

Runtime open_alone(std::optional<Path> path = {}) {
  return Runtime::open({.transport = path, .timeout = patience});
}

// A child that is told a ticket on its stdin.
Process redeemer(const std::function<void(const Runtime&, const Region&, Queue&)>& body,
                 std::optional<Path> path = {}) {
  return child([&] {
    const Runtime runtime = open_alone(path);
    const Region region = runtime.redeem(hear());
    Queue queue = runtime.queue();
    body(runtime, region, queue);
  });
}

ON_EACH_PATH(Tickets);

TEST_P(Tickets, EmbeddedRegionIsSharedForAsLongAsItsHolderKeepsIt) {
  Process peer = redeemer(
      [](const Runtime&, const Region& region, Queue& queue) {
        EXPECT_EQ(region.path(), GetParam());
        std::vector<std::byte> found(1_MiB);
        EXPECT_OK(queue.get(region, 0, found));
        EXPECT_TRUE(same_bytes(found, noise(1_MiB, 1)));
        EXPECT_OK(queue.put(region, 0, noise(1_MiB, 2)));
        EXPECT_OK(queue.atomic(region, 1_MiB, Atomic::add, 0UL));
        say("written");
        EXPECT_ERROR(queue.wait_until(region, 8, Compare::equal, 0UL, patience), lease_ended);
      },
      GetParam());
  const Runtime runtime = open_alone();
  std::optional<Region> region = runtime.acquire({.size = 2_MiB, .mappable = true});
  fill(memory_of(*region).first(1_MiB), 1);
  const std::string ticket = region->ticket();
  peer.write(ticket + '\n');
  ASSERT_EQ(peer.read_line(), "written");
  // Pairs with the peer's add, on a word that nothing else touches. ThreadSanitizer sees no order that passes
  // through another process.
  EXPECT_OK(runtime.queue().atomic(*region, 1_MiB, Atomic::add, 0UL));
  EXPECT_TRUE(same_bytes(memory_of(*region).first(1_MiB), noise(1_MiB, 2)));

  region.reset();
  EXPECT_TRUE(passes(peer));
  std::error_code late_use;
  const std::error_code late =
      error_of([&] { late_use = runtime.queue().store(runtime.redeem(ticket), 0, 1UL); });
  EXPECT_ERROR(late ? late : late_use, lease_ended);
}

TEST_P(Tickets, TicketOfAReadOnlyHolderCannotWrite) {
  Fabric fabric;
  fabric.add_agent();
  Process peer = redeemer(
      [](const Runtime&, const Region& region, Queue& queue) {
        EXPECT_TRUE(region.read_only());
        EXPECT_ERROR(queue.store(region, 0, 1UL), read_only);
        EXPECT_TRUE(same_bytes(contents(queue, region), noise(4_KiB, 1)));
      },
      GetParam());
  const Runtime runtime = open_client(fabric, Path::mapped);
  const Region writer = runtime.acquire({.size = 4_KiB, .mappable = true, .name = "table"});
  fill(memory_of(writer), 1);
  const Region reader = runtime.attach("table", {.read_only = true});
  peer.write(reader.ticket() + '\n');
  EXPECT_TRUE(passes(peer));
}

TEST(TicketText, IsNotGivenByAReaderWhoseOwnTicketAllowsWriting) {
  const Runtime runtime = open_alone();
  const Region region = runtime.acquire({.size = 4_KiB});
  EXPECT_THROW(runtime.redeem(region.ticket(), {.read_only = true}).ticket(), Error);
}

TEST(TicketText, SurvivesPastingAndIsRefusedWhenDamaged) {
  const Runtime runtime = open_alone();
  const Region region = runtime.acquire({.size = 4_KiB});
  const std::string ticket = region.ticket();
  EXPECT_EQ(runtime.redeem("  " + ticket + "\r\n").size(), 4_KiB);
  for (const std::string& damaged :
       {std::string(), std::string("hello"), ticket.substr(0, ticket.size() / 2)}) {
    std::string sentence;
    EXPECT_TRUE(failed_with(error_of([&] { runtime.redeem(damaged); }, &sentence),
                            {Errc::malformed, Errc::invalid_argument}));
    EXPECT_PRED_FORMAT2(testing::IsNotSubstring, ticket.substr(0, ticket.size() / 2), sentence);
  }
}

TEST(Exposed, ReadOnlyBindsPeersAndNotTheOwner) {
  Process peer = redeemer([](const Runtime&, const Region& region, Queue& queue) {
    EXPECT_ERROR(queue.put(region, 0, noise(1_MiB, 2)), read_only);
    EXPECT_EQ(peek(contents(queue, region), 0), 42U);
  });
  const Runtime runtime = open_alone();
  Bytes memory(1_MiB);
  const Region region = runtime.expose(memory, {.read_only = true});
  EXPECT_EQ(region.data(), memory.data());
  EXPECT_OK(runtime.queue().store(region, 0, 42UL));
  peer.write(region.ticket() + '\n');
  EXPECT_TRUE(passes(peer));
  EXPECT_TRUE(all_zero(std::span(memory).subspan(8)));
}

TEST(Exposed, MemoryMustStartAtAMultipleOfEightAndCannotBeMapped) {
  Process peer =
      child([] { EXPECT_ERROR(error_of([] { open_alone().redeem(hear(), {.mappable = true}); }), no_path); });
  const Runtime runtime = open_alone();
  Bytes memory(64);
  EXPECT_ERROR(error_of([&] { runtime.expose(std::span(memory).subspan(4)); }), misaligned);
  const Region region = runtime.expose(memory);
  peer.write(region.ticket() + '\n');
  EXPECT_TRUE(passes(peer));
}

TEST(Exposed, MemoryIsNeverTouchedOnceItsRegionIsDestroyed) {
  constexpr int rounds = 6;
  Process peer = child([] {
    const Runtime runtime = open_alone();
    for (int round = 0; round < rounds; ++round) {
      say(flood(runtime, runtime.redeem(hear())).message());
    }
  });
  const Runtime runtime = open_alone();
  Bytes memory(16_MiB);
  for (int round = 0; round < rounds; ++round) {
    std::optional<Region> region = runtime.expose(memory);
    peer.write(region->ticket() + '\n');
    ASSERT_EQ(peer.read_line(), "flooding");
    // Frozen, the peer leaves a write half sent, and sends the rest when the memory is no longer exposed.
    if (round % 2 == 0) peer.freeze();
    region.reset();
    std::memset(memory.data(), 0, memory.size());
    peer.thaw();
    EXPECT_EQ(peer.read_line(), make_error_code(Errc::lease_ended).message()) << "round " << round;
    EXPECT_TRUE(all_zero(memory)) << "round " << round;
  }
  EXPECT_TRUE(passes(peer));
}

TEST(Exposed, DeathOfTheOwnerIsReported) {
  Process owner = child([] {
    Bytes memory(4_KiB);
    const Region region = open_alone().expose(memory);
    say(region.ticket());
    hear();
  });
  const Runtime runtime = open_alone();
  const Region region = runtime.redeem(owner.read_line());
  Queue queue = runtime.queue();
  ASSERT_OK(queue.store(region, 0, 1UL));
  owner.kill();
  EXPECT_ERROR(queue.store(region, 0, 1UL), peer_lost);
  EXPECT_EQ(await_event(runtime, Event::Kind::peer_gone).value().region_id, region.id());
}

TEST(Messages, ArriveWholeAndInOrderAtEverySize) {
  static constexpr std::array<std::size_t, 6> sizes{
      0, 1, 7, 64, Region::max_message - 1, Region::max_message};
  Process sender = redeemer([](const Runtime&, const Region& region, Queue& queue) {
    for (const std::size_t size : sizes) EXPECT_OK(queue.send(region, noise(size, size)));
  });
  const Runtime runtime = open_alone();
  Bytes memory(8), other_memory(8), message(Region::max_message);
  const Region region = runtime.expose(memory), other = runtime.expose(other_memory);
  sender.write(region.ticket() + '\n');
  std::size_t received = 0;
  for (const std::size_t size : sizes) {
    ASSERT_OK(region.receive(message, received, patience));
    EXPECT_TRUE(same_bytes(std::span(message).first(received), noise(size, size)));
  }
  EXPECT_TRUE(passes(sender));
  EXPECT_ERROR(region.receive(message, received, 1ms), timed_out);
  EXPECT_ERROR(other.receive(message, received, 0ms), timed_out);
  EXPECT_ERROR(region.receive(std::span(message).first(10), received, 0ms), invalid_argument);
  EXPECT_ERROR(runtime.acquire({.size = 8}).receive(message, received, 0ms), unsupported);

  EXPECT_OK(runtime.queue().send(region, noise(5, 1))) << "the owner can write to itself";
  EXPECT_OK(region.receive(message, received, 0ms));
  EXPECT_EQ(received, 5U);
}

TEST(Messages, FullInboxRefusesTheSenderAndLosesNothing) {
  constexpr std::uint64_t room = 256;
  Process sender = redeemer([](const Runtime&, const Region& region, Queue& queue) {
    std::uint64_t number = 0;
    for (; number < room; ++number) ASSERT_OK(queue.send(region, bytes_of(number)));
    EXPECT_ERROR(queue.send(region, bytes_of(number)), busy);
    EXPECT_EQ(queue.last_failure().outcome(), Outcome::not_applied);
    EXPECT_OK(queue.store(region, 0, 1UL)) << "memory is served all the same";
    say("full");
    hear();
    EXPECT_OK(queue.send(region, bytes_of(number)));
  });
  const Runtime runtime = open_alone();
  Bytes memory(8), message(Region::max_message);
  const Region region = runtime.expose(memory);
  sender.write(region.ticket() + '\n');
  ASSERT_EQ(sender.read_line(), "full");
  std::size_t size = 0;
  for (std::uint64_t number = 0; number <= room; ++number) {
    ASSERT_OK(region.receive(message, size, patience));
    ASSERT_EQ(peek(message, 0), number);
    if (number == 0) sender.write("there is room\n");
  }
  EXPECT_TRUE(passes(sender));
  EXPECT_ERROR(region.receive(message, size, 0ms), timed_out);
}

}  // namespace
}  // namespace weft::test
