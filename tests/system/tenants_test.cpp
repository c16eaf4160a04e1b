// Tenants that die, overstay or misbehave harm nobody else.
#include <sys/mman.h>

#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

ON_EACH_PATH(Tenants);

TEST_P(Tenants, KilledClientHarmsNobodyAndItsCapacityReturns) {
  Fabric fabric({.lease_term = "4s"});
  Daemon& server = fabric.add_agent({.memory = "40M"});
  Process victim = child([&] {
    const Runtime runtime = open_client(fabric, GetParam());
    EXPECT_OK(flood(runtime, runtime.acquire({.size = 32_MiB})));
  });
  const Runtime runtime = open_client(fabric, GetParam());
  const Region region = runtime.acquire({.size = 8_MiB});
  Queue queue = runtime.queue();
  const Bytes bytes = noise(8_MiB, 1);
  ASSERT_EQ(victim.read_line(), "flooding");
  EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 32_MiB}); }), pool_full);

  ASSERT_OK(queue.prepare(Operation::put(region, 0, bytes)));
  queue.submit();
  victim.kill();
  EXPECT_OK(finish_all(queue).at(0).error());

  EXPECT_TRUE(all_zero(contents(queue, acquire_when_free(runtime, {.size = 32_MiB}))));
  EXPECT_TRUE(same_bytes(contents(queue, region), bytes)) << "the survivor's lease is renewed";
  EXPECT_TRUE(server.process().running());
}

TEST_P(Tenants, WritesInFlightAtTheEndOfALeaseNeverReachTheNextTenant) {
  Fabric fabric;
  // A mapping is set aside, so the next tenant needs room beside it. Otherwise it gets the very same room.
  fabric.add_agent({.memory = GetParam() == Path::mapped ? "32M" : "16M"});
  constexpr int rounds = 4;
  Process old_tenant = child([&] {
    const Runtime runtime = open_client(fabric, GetParam());
    for (int round = 0; round < rounds; ++round) {
      hear();
      say(flood(runtime, acquire_when_free(runtime, {.size = 16_MiB, .name = "old"})).message());
    }
  });
  const Runtime runtime = open_client(fabric, GetParam());
  Queue queue = runtime.queue();
  for (int round = 0; round < rounds; ++round) {
    old_tenant.write("go\n");
    ASSERT_EQ(old_tenant.read_line(), "flooding");
    // Frozen, it cannot hear that its lease has ended, and resumes in the middle of a transfer.
    if (round % 2 == 0) old_tenant.freeze();
    runtime.release("old");
    const Region region = acquire_when_free(runtime, {.size = 16_MiB});
    Bytes expected(16_MiB);
    fill(std::span(expected).first(50_KiB), round);
    EXPECT_OK(queue.put(region, 0, std::span(expected).first(50_KiB)));
    old_tenant.thaw();
    EXPECT_EQ(old_tenant.read_line(), make_error_code(Errc::lease_ended).message()) << "round " << round;
    EXPECT_TRUE(same_bytes(contents(queue, region), expected));
  }
  EXPECT_TRUE(passes(old_tenant));
}

TEST(SetAside, EndedMappedLeaseIsNobodyElsesUntilItsHolderLetsGoOrDies) {
  Fabric fabric;
  fabric.add_agent({.memory = "8M"});
  Process holder = child([&] {
    const Runtime runtime = open_client(fabric, Path::mapped);
    while (!hear().empty()) {
      const Region region = acquire_when_free(runtime, {.size = 8_MiB, .mappable = true, .name = "held"});
      fill(memory_of(region), 1);
      say("holding");
      EXPECT_TRUE(await_event(runtime, Event::Kind::lease_lost));
      EXPECT_ERROR(runtime.queue().store(region, 0, 1UL), lease_ended);
      EXPECT_TRUE(same_bytes(memory_of(region), noise(8_MiB, 1)));
      say("still mapped");
      hear();
    }
  });
  const Runtime runtime = open_client(fabric, Path::mapped);
  for (const bool dies : {false, true}) {
    holder.write("acquire\n");
    ASSERT_EQ(holder.read_line(), "holding");
    runtime.release("held");
    ASSERT_EQ(holder.read_line(), "still mapped");
    EXPECT_ERROR(error_of([&] { runtime.acquire({.size = 8_MiB}); }), pool_full);
    if (dies) holder.kill();
    holder.write("let go\n");
    EXPECT_TRUE(all_zero(memory_of(acquire_when_free(runtime, {.size = 8_MiB, .mappable = true}))));
  }
}

TEST_P(Tenants, EachMistakeHasItsOwnErrorAndChangesNoByteAnywhere) {
  Fabric fabric;
  fabric.add_agent();
  const Runtime runtime = open_client(fabric, GetParam());
  Queue queue = runtime.queue();
  constexpr std::uint64_t size = 64_KiB;
  const Region before = runtime.acquire({.size = size});
  const Region region = runtime.acquire({.size = size, .name = "middle"});
  const Region after = runtime.acquire({.size = size});
  const Bytes bytes = noise(2 * size, 1);

  EXPECT_ERROR(queue.put(region, size - 4, std::span(bytes).first(8)), out_of_range);
  EXPECT_ERROR(queue.put(region, 0, bytes), out_of_range);
  EXPECT_ERROR(queue.put(region, 0, Layout::strided(8, {{2, size}}), bytes), out_of_range);
  EXPECT_ERROR(error_of([] { Layout::strided(8, {{1ULL << 40, 1ULL << 40}}); }), overflow);
  for (const std::uint64_t beyond : {size, 0 - std::uint64_t{8}, 0 - size}) {
    Chain chain;
    chain.store(chain.load(0) + beyond, 1);
    EXPECT_ERROR(queue.run(region, chain), bad_pointer);
  }
  EXPECT_ERROR(queue.store(runtime.attach("middle", {.read_only = true}), 0, 1UL), read_only);

  for (const Region* each : {&before, &region, &after}) EXPECT_TRUE(all_zero(contents(queue, *each)));
}

TEST_P(Tenants, NewMemoryAtAnOldAddressMovesItsOwnBytes) {
  Fabric fabric({.environment = {{"WEFT_FABRIC_STRICT_REGISTRATION", "true"}}});
  fabric.add_agent();
  const ScopedEnvironment strict(fabric.environment());
  const Runtime runtime = open_client(fabric, GetParam());
  const Region region = runtime.acquire({.size = 2_MiB});
  Queue queue = runtime.queue();
  void* address = nullptr;
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    address = ::mmap(address, 2_MiB, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | (address == nullptr ? 0 : MAP_FIXED), -1, 0);
    ASSERT_NE(address, MAP_FAILED);
    const std::span buffer(static_cast<std::byte*>(address), 2_MiB);
    fill(buffer, seed);
    const Pin pin = seed % 2 == 1 ? runtime.pin(buffer) : nullptr;
    EXPECT_OK(queue.put(region, 0, buffer));
    EXPECT_TRUE(same_bytes(contents(queue, region), noise(2_MiB, seed)));
  }
  ::munmap(address, 2_MiB);
}

}  // namespace
}  // namespace weft::test
