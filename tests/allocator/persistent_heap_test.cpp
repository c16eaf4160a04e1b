// The persistent heap, through the public interface and in regions of a real service.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <mutex>

#include "tests/allocator/bank.hpp"
#include "tests/support/fabric.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

struct Node {
  std::uint64_t value;
  OffsetPtr<Node> next{};
};

struct Regret {};

class PersistentRegions : public testing::Test {
 protected:
  PersistentRegions() {
    fabric.add_agent({.memory = "", .config = R"(pool = [{name = "memory", size = "64M"},
                                           {name = "disk", size = "64M", persistent = true, directory = "disk"}])"});
  }

  static Region create(const std::string& name = "heap", std::uint64_t size = 16_MiB) {
    return Runtime::open().acquire({.size = size, .mappable = true, .persistent = true, .name = name});
  }
  static Region attach() { return Runtime::open().attach("heap", {.mappable = true}); }

  std::error_code open_error(const Region& region) {
    return error_of([&] { const PersistentHeap heap(region); }, &sentence);
  }

  Fabric fabric;
  const ScopedEnvironment environment{fabric.environment()};
  std::string sentence;
};

class Transactions : public PersistentRegions {
 protected:
  template <class Work>
  std::error_code error_in(Work work) {
    return error_of([&] { heap.transact(work); }, &sentence);
  }
  template <class Work>
  void undo(Work work) {
    const auto regretted = [&](Transaction& transaction) {
      work(transaction);
      throw Regret();
    };
    EXPECT_THROW(heap.transact(regretted), Regret);
  }

  const Region region = create();
  PersistentHeap heap{region};
  Node& head = *heap.find_or_create<Node>("list", Node{1});
};

TEST_F(Transactions, ThatThrowUndoTheirEditsAllocationsFreesAndRoots) {
  heap.transact(
      [&](Transaction& transaction) { transaction.edit(head.next) = transaction.create<Node>(Node{2}); });
  heap.find_or_create<int>("old", 7);
  const PersistentHeapStats before = heap.stats();
  Node* unborn = nullptr;
  undo([&](Transaction& transaction) {
    transaction.free(head.next.get());
    transaction.edit(head) = {10, unborn = transaction.create<Node>(Node{20})};
    EXPECT_TRUE(heap.remove_root("old"));
    heap.find_or_create<int>("new", 8);
  });
  EXPECT_EQ(head.value, 1U);
  EXPECT_EQ(head.next->value, 2U);
  EXPECT_EQ(*heap.find<int>("old"), 7);
  EXPECT_EQ(heap.find("new"), nullptr);
  EXPECT_EQ(heap.stats().used, before.used);
  EXPECT_ERROR(error_in([&](Transaction& transaction) { transaction.free(unborn); }), invalid_argument);
  EXPECT_OK(error_in([&](Transaction& transaction) { transaction.free(head.next.get()); }));
}

TEST_F(Transactions, InsideAnotherTakeEffectOnlyWithIt) {
  const auto add = [&](Transaction&) {
    return heap.transact([&](Transaction& inner) { return ++inner.edit(head.value); });
  };
  EXPECT_EQ(heap.transact(add), 2U);
  undo(add);
  EXPECT_EQ(head.value, 2U);
}

TEST_F(Transactions, AreCancelledByAnInnerOneThatThrows) {
  const auto swallow = [&](Transaction& outer) {
    outer.edit(head.value) = 2;
    undo([](Transaction&) {});
    EXPECT_ERROR(error_of([&] { outer.edit(head.value); }), cancelled);
  };
  EXPECT_ERROR(error_in(swallow), cancelled);
  EXPECT_EQ(head.value, 1U);
  EXPECT_OK(error_in([](Transaction&) {}));
}

TEST_F(Transactions, GoOnAfterRunningOutAndFreeingMakesRoom) {
  const std::vector<void*> blocks = heap.transact([](Transaction& transaction) {
    std::vector<void*> taken;
    EXPECT_THROW((void)transaction.allocate(SIZE_MAX), AllocationError);
    EXPECT_THROW(for (;;) taken.push_back(std::memset(transaction.allocate(1_MiB), 1, 1_MiB)),
                 AllocationError);
    return taken;
  });
  ASSERT_GE(blocks.size(), 8U);
  const auto too_large = [&](Transaction& transaction) {
    EXPECT_THROW(for (void* block : blocks) transaction.snapshot(block, 1_MiB), AllocationError);
  };
  EXPECT_ERROR(error_in(too_large), cancelled);
  heap.transact([&](Transaction& transaction) {
    for (void* block : blocks) transaction.free(block);
  });
  heap.transact([](Transaction& transaction) {
    EXPECT_TRUE(all_zero({static_cast<std::byte*>(transaction.allocate(4_MiB)), 4_MiB}));
  });
}

TEST_F(Transactions, RefuseToFreeWhatIsNoLiveBlock) {
  auto* const block =
      static_cast<char*>(heap.transact([](Transaction& transaction) { return transaction.allocate(64); }));
  heap.transact([&](Transaction& transaction) {
    const auto refuses = [&](void* wrong) {
      return error_of([&] { transaction.free(wrong); }, &sentence) == Errc::invalid_argument;
    };
    EXPECT_TRUE(refuses(block + 1) && refuses(block + 16) && refuses(&sentence) && refuses(region.data()));
    EXPECT_TRUE(refuses(&head));
    EXPECT_THAT(sentence, HasSubstr("root"));
    for (void* once : {static_cast<void*>(block), transaction.allocate(0)}) {
      transaction.free(once);
      EXPECT_TRUE(refuses(once));
    }
  });
  EXPECT_EQ(heap.stats().blocks, 1U);
}

TEST_F(Transactions, ThatAreMisusedSayHow) {
  int outside = 0;
  EXPECT_ERROR(error_in([&](Transaction& transaction) { transaction.edit(outside); }), invalid_argument);
  EXPECT_ERROR(error_in([&](Transaction& transaction) { transaction.snapshot(&head, SIZE_MAX); }),
               invalid_argument);
  EXPECT_ERROR(error_in([&](Transaction&) { heap.stats(); }), invalid_argument);
  EXPECT_EQ(weft_persistent_snapshot(heap.handle(), &head, 8), WEFT_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(weft_persistent_commit(heap.handle()), WEFT_ERROR_INVALID_ARGUMENT);
  EXPECT_THAT(weft_last_error(), HasSubstr("begin one"));

  const Region second = create("second");
  PersistentHeap other(second);
  EXPECT_ERROR(error_in([&](Transaction&) { other.remove_root("any"); }), invalid_argument);
  EXPECT_THAT(sentence, HasSubstr("another heap"));
}

TEST_F(Transactions, FindRootsByTheirWholeNameAndSize) {
  const std::string longest(PersistentHeap::max_name, 'x');
  for (const std::string& name : {longest, longest.substr(1), std::string("größe")})
    heap.find_or_create<std::size_t>(name, name.size());
  EXPECT_TRUE(heap.remove_root(longest.substr(1)));
  EXPECT_FALSE(heap.remove_root(longest.substr(1)));
  EXPECT_EQ(*heap.find_or_create<std::size_t>(longest), longest.size());
  EXPECT_EQ(*heap.find<std::size_t>("größe"), 7U);
  EXPECT_EQ(heap.stats().roots, 3U);
  EXPECT_ERROR(error_of([&] { heap.find(longest + 'x'); }), limit_exceeded);
  EXPECT_ERROR(error_of([&] { heap.find(""); }), invalid_argument);
  EXPECT_ERROR(error_of([&] { heap.find_or_create<Bank>("list"); }), name_taken);
}

TEST_F(Transactions, OfSeveralThreadsRunSideBySide) {
  std::mutex head_mutex;
  std::atomic<int> inside = 0;
  const auto work = [&](int thread) {
    EXPECT_EQ(heap.find_or_create<Node>("raced for", Node{5})->value, 5U);
    heap.transact([&](Transaction&) {
      ++inside;
      EXPECT_TRUE(eventually([&] { return inside == 4; }));
    });
    Bank& bank = *heap.find_or_create<Bank>(std::to_string(thread));
    std::mt19937_64 random(thread);
    for (int i = 0; i < 25; ++i) {
      heap.transact([&](Transaction& transaction) { bank.move(transaction, random); });
      undo([&](Transaction& transaction) { bank.move(transaction, random); });
      const std::scoped_lock lock(head_mutex);
      heap.transact([&](Transaction& transaction) { ++transaction.edit(head.value); });
    }
    EXPECT_EQ(bank.moves, 25U);
    EXPECT_EQ(bank.audit(), 17U);
  };
  {
    std::vector<std::jthread> threads(4);
    for (int thread = 0; thread < 4; ++thread) threads[thread] = std::jthread(work, thread);
  }
  EXPECT_EQ(head.value, 101U);
  EXPECT_EQ(heap.stats().blocks, 2U + 4 * 17);
}

TEST_F(Transactions, AreRefusedInAForkedChildAndOnAnEndedLease) {
  EXPECT_TRUE(passes(child([&] { EXPECT_ERROR(error_in([](Transaction&) {}), forked); })));
  Runtime::open().release("heap");
  EXPECT_TRUE(eventually([&] { return error_in([](Transaction&) {}) == Errc::lease_ended; }));
}

TEST_F(PersistentRegions, KeepTheirHeapAtAnotherAddressThroughARestartOfEverything) {
  Process writer = child([] {
    const Region region = create();
    PersistentHeap heap(region);
    Node* const head = heap.find_or_create<Node>("list", Node{1});
    heap.transact(
        [&](Transaction& transaction) { transaction.edit(head->next) = transaction.create<Node>(Node{2}); });
    heap.transact([&](Transaction& transaction) {
      transaction.edit(head->next->value) = 3;
      say(std::to_string(reinterpret_cast<std::uintptr_t>(head)));
      hear();
    });
  });
  const std::uintptr_t before = std::stoull(writer.read_line());
  fabric.agent().kill();
  fabric.service().kill();
  writer.kill();
  fabric.service().restart();
  fabric.agent().restart();

  // If this fails, something else is there already.
  void* const squatter = ::mmap(reinterpret_cast<void*>(before & -4_KiB), 4_KiB, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  const Region region = attach();
  const PersistentHeap heap(region);
  const Node* const head = heap.find<Node>("list");
  ASSERT_NE(head, nullptr);
  EXPECT_NE(reinterpret_cast<std::uintptr_t>(head), before);
  EXPECT_EQ(head->next->value, 2U);
  if (squatter != MAP_FAILED) ::munmap(squatter, 4_KiB);
}

TEST_F(PersistentRegions, HaveTheirHeapOpenInOnePlaceAtATime) {
  Process holder = child([] {
    const Region region = create();
    const PersistentHeap heap(region);
    say("open");
    hear();
  });
  holder.read_line();
  const Region region = attach();
  EXPECT_ERROR(open_error(region), busy);
  holder.kill();
  {
    const PersistentHeap heap(region);
    EXPECT_ERROR(open_error(region), busy);
  }
  EXPECT_OK(open_error(region));
}

TEST_F(PersistentRegions, ThatCannotHoldAHeapSayWhy) {
  const Runtime runtime = Runtime::open();
  EXPECT_ERROR(open_error(runtime.acquire({.size = 8_MiB, .mappable = true})), unsupported);
  EXPECT_THAT(sentence, HasSubstr("not persistent"));
  EXPECT_ERROR(open_error(create("small", 4_MiB)), invalid_argument);
  EXPECT_THAT(sentence, HasSubstr("at least 8 MiB"));

  const Region region = create();
  EXPECT_ERROR(open_error(runtime.attach("heap")), unsupported);
  EXPECT_THAT(sentence, HasSubstr("mappable"));
  EXPECT_ERROR(open_error(runtime.attach("heap", {.mappable = true, .read_only = true})), read_only);
  region.data()[9_MiB] = std::byte{1};
  EXPECT_ERROR(open_error(region), invalid_argument);
  EXPECT_THAT(sentence, HasSubstr("other data"));
}

TEST_F(PersistentRegions, LoseAndLeakNothingWhenWorkersAreKilled) {
  // The lab, where each worker takes seconds to start, asks for fewer.
  const char* const kills = std::getenv("KILLS");
  ASSERT_TRUE(passes(child([] { create(); })));
  expect_banks_survive_kills(kills == nullptr ? 100 : std::stoi(kills), attach);
}

}  // namespace
}  // namespace weft::test
