// Processes that are killed at random while others share their heap.
#include <csignal>

#include "tests/allocator/shared_rig.hpp"

namespace weft::test {
namespace {

/// One process's records. A victim's lane passes to the next victim.
struct Lane {
  std::atomic<std::uint64_t> steps;
  std::array<weft_offset_ptr, 64> slots;
};
struct Board {
  std::atomic<bool> over;
  std::array<Lane, 3> lanes;
};

// Uses only the calls that promise to leak nothing.
void step(SharedHeap& heap, Lane& lane, const std::string& root, std::mt19937_64& random) {
  weft_offset_ptr& slot = lane.slots[random() % lane.slots.size()];
  const Record fresh{random() % (std::size_t{2} << random() % 10), random()};
  if (random() % 8 == 0) {
    ASSERT_TRUE(root_record(heap, root, {24, fresh.seed})->whole());
    ASSERT_TRUE(heap.remove_root(root));
  } else if (Record* const record = record_in(slot)) {
    ASSERT_TRUE(record->whole());
    detail::check(weft_shared_free_from(heap.handle(), &slot));
  } else {
    put_record(heap, slot, fresh, std::size_t{1} << random() % 9);
  }
  ++lane.steps;
}

void work(SharedHeap& heap, std::size_t lane, std::uint64_t seed, const std::function<void()>& also) {
  Board& board = *heap.find<Board>("board");
  std::mt19937_64 random(seed);
  while (!board.over && !testing::Test::HasFailure()) {
    step(heap, board.lanes.at(lane), std::to_string(lane), random);
    also();
  }
}

using SharedKills = SharedUnderService;

TEST_F(SharedKills, AThousandRandomKillsBlockNobodyAndCorruptAndLeakNothing) {
  Process survivor = child([&] {
    hear();
    const Region region = attach(connect());
    SharedHeap heap(region);
    work(heap, 2, 0, [&] {
      Record* const own = Record{200, 7}.write_to(heap.allocate(sizeof(Record) + 200));
      std::this_thread::sleep_for(20us);
      EXPECT_TRUE(own->whole());
      heap.free(own);
    });
  });
  const Runtime runtime = connect();
  const Region region = create(runtime, 1_MiB), view = attach(runtime, true);
  const std::array mappings{attach(runtime), attach(runtime)};
  SharedHeap heap(region), reader(view);
  std::array heaps{SharedHeap(mappings[0]), SharedHeap(mappings[1])};
  Board& board = *heap.find_or_create<Board>("board");
  const std::uint64_t used_by_board = heap.stats().used;
  survivor.write("go\n");
  const auto advances = [&](std::size_t lane) {
    const std::uint64_t before = board.lanes[lane].steps;
    return eventually([&] { return board.lanes[lane].steps > before + 1 || !survivor.running(); }) &&
           survivor.running();
  };

  std::mt19937_64 random(1);
  for (int kills = 0; kills < 1000; kills += 2) {
    // Two at once, so that some die waiting for the lock, and some while they recover from the other's death.
    const auto victim = [&](std::size_t lane) {
      return child([&, lane, seed = random()] { work(heaps[seed % 2], lane, seed, [] {}); });
    };
    std::array victims{victim(0), victim(1)};
    ASSERT_TRUE(advances(0) && advances(1))
        << victims[0].errors() << victims[1].errors() << survivor.errors();
    for (Process& each : victims) {
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 300));
      ASSERT_EQ(each.kill(), 128 + SIGKILL) << each.finish().out << each.errors();
    }
    ASSERT_EQ(reader.find<Board>("board"),
              static_cast<void*>(view.data() + (bytes_of(board).data() - region.data())));
    ASSERT_NO_THROW(heap.check()) << kills;
    for (const Lane& lane : std::span(board.lanes).first(2)) {
      for (const weft_offset_ptr& slot : lane.slots)
        ASSERT_TRUE(!record_in(slot) || record_in(slot)->whole());
    }
  }
  EXPECT_TRUE(advances(2));
  board.over = true;
  ASSERT_TRUE(passes(survivor));

  for (Lane& lane : board.lanes) {
    for (weft_offset_ptr& slot : lane.slots) EXPECT_EQ(weft_shared_free_from(heap.handle(), &slot), WEFT_OK);
  }
  for (const char* root : {"0", "1"}) heap.remove_root(root);
  heap.check();
  EXPECT_EQ(heap.stats().used, used_by_board);
  EXPECT_GT(heap.stats().recoveries, 20U) << "too few victims died with the lock to show anything";
  std::cout << heap.stats().recoveries << " died with the lock\n";
}

}  // namespace
}  // namespace weft::test
