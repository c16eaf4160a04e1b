// What a persistent heap makes of the bytes that it finds in its file.
#include <fcntl.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "allocator/persistent/heap.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

namespace core = allocator::persistent;
using testing::HasSubstr;

class PersistentFile : public testing::Test {
 protected:
  PersistentFile() { blank(); }

  void blank(std::size_t size = 8_MiB) const {
    std::filesystem::resize_file(path, 0);
    std::filesystem::resize_file(path, size);
  }
  void write_at(std::size_t offset, std::string_view bytes) const {
    ASSERT_EQ(::pwrite(file.get(), bytes.data(), bytes.size(), offset), std::ssize(bytes));
  }
  std::error_code open_error() {
    return error_of([&] { const core::Heap heap(file.get()); }, &sentence);
  }
  void expect_refused_and_unchanged() {
    const std::string before = read_file(path);
    EXPECT_ERROR(open_error(), invalid_argument);
    EXPECT_THAT(sentence, HasSubstr("other data"));
    EXPECT_TRUE(read_file(path) == before);
  }

  const TemporaryDirectory directory;
  const std::string path = directory.write("heap", "");
  const base::Fd file{::open(path.c_str(), O_RDWR | O_CLOEXEC)};
  std::string sentence;
};

TEST_F(PersistentFile, WithOneByteOfOtherDataAnywhereIsLeftAlone) {
  for (const std::size_t offset : {0_KiB, 5_KiB, 5_MiB, 8_MiB - 1}) {
    blank();
    write_at(offset, "x");
    expect_refused_and_unchanged();
  }
}

TEST_F(PersistentFile, ThatListsOtherFilesDoesNotLeadToThem) {
  const std::string other = directory / "other";
  write_at(0, "PMEMPOOLSET\n8M " + other + '\n');
  expect_refused_and_unchanged();
  EXPECT_FALSE(std::filesystem::exists(other));
}

TEST_F(PersistentFile, WithAnotherProgramsPoolIsLeftAlone) {
  const core::Pmdk& pmdk = core::Pmdk::get();
  PMEMobjpool* const pool = pmdk.pmemobj_create(path.c_str(), "ledger", 0, 0);
  ASSERT_NE(pool, nullptr);
  pmdk.pmemobj_close(pool);
  expect_refused_and_unchanged();
}

TEST_F(PersistentFile, WithADamagedHeapIsNotMadeAnew) {
  ASSERT_OK(open_error());
  write_at(100, "damage");
  expect_refused_and_unchanged();
}

TEST_F(PersistentFile, WithANewerFormatIsRefused) {
  core::Pool(file.get()).anchor().version = 2;
  for (int time = 0; time < 2; ++time) EXPECT_ERROR(open_error(), unsupported);
  EXPECT_THAT(sentence, HasSubstr("format 2"));
}

TEST_F(PersistentFile, WithOverwrittenRootsSaysSo) {
  for (const std::uint64_t offset : {8_KiB, 7_MiB, 7_MiB + 1, 1_TiB}) {
    core::Pool(file.get()).anchor().first_root = offset;
    EXPECT_ERROR(error_of([&] { core::Heap(file.get()).find("any", 0); }), malformed);
  }
}

/// Replaces over 1 MiB of blocks, which the root lists by their distance from it.
void refill(int file) {
  using Blocks = std::array<std::ptrdiff_t, 2048>;
  core::Heap heap(file);
  bool created = false;
  heap.begin();
  auto* const root = static_cast<char*>(heap.find_or_create("blocks", sizeof(Blocks), created));
  auto* const blocks = reinterpret_cast<Blocks*>(root);
  heap.snapshot(blocks, sizeof(Blocks));
  for (std::size_t i = 0; !created && (*blocks)[i] != 0; ++i) heap.free(root + (*blocks)[i]);
  for (std::size_t i = 0, size = 0; size < 300_KiB; size += 1 + size / 3)
    (*blocks)[i++] = static_cast<char*>(heap.allocate(size)) - root;
  heap.commit();
  EXPECT_GT(heap.stats().used, 1_MiB);
}

TEST_F(PersistentFile, OfTheLeastSizeHoldsBlocksOfManySizes) { refill(file.get()); }

TEST_F(PersistentFile, ReusesTheRoomOfEarlierOpenings) {
  blank(16_MiB);
  for (int opening = 0; opening < 20; ++opening) refill(file.get());
}

TEST_F(PersistentFile, WhoseMakerIsKilledIsFinishedByTheNext) {
  core::Pmdk::get();
  const auto is_unfinished = [&] {
    std::uint64_t last = 0;
    return ::pread(file.get(), &last, sizeof last, 8_MiB - sizeof last) > 0 && last == core::unfinished_mark;
  };
  std::mt19937 random(1);
  int interrupted = 0;
  for (int round = 0; interrupted < 10; ++round) {
    ASSERT_LT(round, 1000) << "too few makers died at work to show anything";
    blank();
    Process maker = child([&] { const core::Heap heap(file.get()); });
    ASSERT_TRUE(eventually([&] { return is_unfinished() || !maker.running(); }));
    std::this_thread::sleep_for(std::chrono::microseconds(random() % (2U << random() % 13)));
    maker.kill();
    interrupted += is_unfinished() ? 1 : 0;
    ASSERT_EQ(core::Heap(file.get()).stats().blocks, 0U);
    ASSERT_FALSE(is_unfinished());
  }
}

}  // namespace
}  // namespace weft::test
