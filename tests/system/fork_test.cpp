// A process forks, or runs another program, with regions open.
#include <cstdlib>

#include "tests/system/clients.hpp"

namespace weft::test {
namespace {

// All that a parent may have open, with an operation submitted and not reaped.
struct Parent {
  explicit Parent(Runtime opened) : runtime(std::move(opened)) {
    EXPECT_OK(queue.put(region, 0, bytes));
    EXPECT_OK(queue.prepare(Operation::put(region, 0, bytes)));
    queue.submit();
  }

  void expect_unharmed() {
    EXPECT_OK(finish_all(queue).at(0).error());
    EXPECT_TRUE(same_bytes(contents(queue, region), bytes));
    EXPECT_TRUE(same_bytes(contents(queue, runtime.attach("parent")), bytes)) << "the lease stands";
    const Runtime peer = Runtime::open({.timeout = patience});
    Queue peers_queue = peer.queue();
    EXPECT_TRUE(same_bytes(contents(peers_queue, peer.redeem(exposed.ticket())), own));
    EXPECT_FALSE(runtime.next_event());
  }

  Runtime runtime;
  Bytes bytes = noise(2_MiB, 1), own = noise(4_KiB, 2);
  Region region = runtime.acquire({.size = 2_MiB, .name = "parent"});
  Region mapped = runtime.acquire({.size = 4_KiB, .mappable = true});
  Region exposed = runtime.expose(own);
  Pin pin = runtime.pin(bytes);
  Queue queue = runtime.queue();
};

void expect_child_harms_nothing(Runtime runtime) {
  auto parent = std::make_unique<Parent>(std::move(runtime));
  EXPECT_TRUE(passes(child([&] {
    EXPECT_OK(parent->queue.store(parent->mapped, 0, 7UL));
    EXPECT_OK(parent->queue.execute(Operation::atomic(parent->mapped, 0, Atomic::max, 42UL)));
    if (parent->region.path() == Path::fabric) {
      EXPECT_ERROR(parent->queue.store(parent->region, 0, 1UL), forked);
    }
    EXPECT_ERROR(error_of([&] { parent->runtime.acquire({.size = 4_KiB}); }), forked);
    EXPECT_ERROR(error_of([&] { parent->runtime.attach("parent"); }), forked);
    EXPECT_ERROR(error_of([&] { parent->runtime.release("parent"); }), forked);
    parent.reset();
  })));
  EXPECT_EQ(peek(memory_of(parent->mapped), 0), 42U);
  parent->expect_unharmed();
}

ON_EACH_PATH(Fork);

TEST_P(Fork, ChildUsesMappingsAndItsDestructorsReturnNothing) {
  Fabric fabric;
  fabric.add_agent();
  expect_child_harms_nothing(open_client(fabric, GetParam()));
}

TEST_P(Fork, ChildOfAnEmbeddedRuntimeHarmsNothing) {
  expect_child_harms_nothing(Runtime::open({.transport = GetParam(), .timeout = patience}));
}

TEST_P(Fork, ProgramRunBySystemInheritsNoMemoryAndHarmsNothing) {
  Fabric fabric;
  fabric.add_agent();
  Parent parent(open_client(fabric, GetParam()));
  const TemporaryDirectory directory;
  const ScopedEnvironment listing(Environment{{"LISTING", directory / "descriptors"}});
  EXPECT_EQ(std::system("ls -l /proc/self/fd/ > \"$LISTING\""), 0);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "memfd:weft", read_file(directory / "descriptors"));
  parent.expect_unharmed();
}

TEST_P(Fork, ChildCanOpenARuntimeOfItsOwn) {
  if (thread_sanitizer)
    GTEST_SKIP() << "ThreadSanitizer allows no threads in the child of a threaded process";
  Fabric fabric;
  fabric.add_agent();
  Parent parent(open_client(fabric, GetParam()));
  EXPECT_TRUE(passes(child([&] {
    const Runtime runtime = open_client(fabric, GetParam());
    Queue queue = runtime.queue();
    EXPECT_TRUE(same_bytes(contents(queue, runtime.attach("parent")), parent.bytes));
  })));
  parent.expect_unharmed();
}

TEST_P(Fork, LingeringChildDoesNotKeepTheParentFromReleasing) {
  Fabric fabric;
  fabric.add_agent({.memory = "4M"});
  const Runtime runtime = open_client(fabric, GetParam());
  std::optional<Region> region = runtime.acquire({.size = 4_MiB, .name = "parent"});
  Process lingering = child([] { hear(); });
  region.reset();
  EXPECT_ERROR(error_of([&] { runtime.attach("parent"); }), not_found);
  EXPECT_TRUE(passes(lingering));
  EXPECT_EQ(acquire_when_free(runtime, {.size = 4_MiB}).size(), 4_MiB);
}

}  // namespace
}  // namespace weft::test
