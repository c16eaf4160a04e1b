// Windows on a model of hosts whose caches keep every line until it is evicted. On one machine, and between
// the lab's guests, a missing publish or refresh would go unnoticed.
#include <mutex>

#include "tests/support/checks.hpp"
#include "transports/mapped/window.hpp"
#include "transports/program/operation.hpp"

namespace weft::test {
namespace {

using mapped::line_bytes;

struct alignas(4096) Image {
  std::array<std::byte, WEFT_WINDOW_HEADER + 8192> bytes{};
};

struct Medium {
  std::mutex mutex;
  Image image;
};

class Host {
 public:
  Host(Medium& medium, unsigned rank)
      : medium_(medium),
        window_(cache_.bytes, {rank, false, patience, [this](program::Range range) { evict(range); }}) {}

  program::Memory memory() { return window_.memory(); }

  void move(bool write, std::uint64_t offset, const program::Shape& shape, std::span<std::byte> buffer) {
    const auto packed = program::Shape::contiguous(buffer.size());
    EXPECT_EQ(program::transfer(memory(), write, offset, shape, 0, {buffer.data(), packed}, buffer.size()),
              WEFT_OK);
  }
  void put(std::uint64_t offset, Bytes bytes) {
    move(true, offset, program::Shape::contiguous(bytes.size()), bytes);
  }
  Bytes get(std::uint64_t offset, std::size_t size) {
    Bytes bytes(size);
    move(false, offset, program::Shape::contiguous(size), bytes);
    return bytes;
  }
  std::uint64_t atomic(weft_atomic op, std::uint64_t operand = 0) {
    std::uint64_t previous = 0;
    EXPECT_EQ(program::atomic(memory(), 0, op, WEFT_U64, operand, 0, previous), WEFT_OK);
    return previous;
  }
  void run(program::Chain& chain) {
    std::uint16_t step = 0;
    chain.reset();
    EXPECT_EQ(program::run(chain, memory(), step), WEFT_OK);
  }

 private:
  void evict(program::Range range) {
    if (range.empty()) return;
    const std::scoped_lock lock(medium_.mutex);
    const auto start = static_cast<std::size_t>(range.data() - cache_.bytes.data());
    for (std::size_t at = start / line_bytes * line_bytes; at < start + range.size(); at += line_bytes) {
      const bool dirty = std::memcmp(&cache_.bytes[at], &clean_.bytes[at], line_bytes) != 0;
      if (dirty) std::memcpy(&medium_.image.bytes[at], &cache_.bytes[at], line_bytes);
      for (Image* copy : {&cache_, &clean_})
        std::memcpy(&copy->bytes[at], &medium_.image.bytes[at], line_bytes);
    }
  }

  Image cache_, clean_;
  Medium& medium_;
  mapped::Window window_;
};

class NotCoherent : public testing::Test {
 protected:
  Medium medium;
  Host arbiter{medium, 0}, one{medium, 1}, two{medium, 2};
};

TEST_F(NotCoherent, AStoreIsSeenOnlyAfterPublishAndRefresh) {
  const program::Memory writer = one.memory();
  const program::Memory reader = two.memory();
  writer.base[100] = std::byte{7};
  EXPECT_EQ(two.get(100, 1), Bytes(1));
  writer.coherence->publish({writer.base + 100, 1});
  EXPECT_EQ(reader.base[100], std::byte{0});
  reader.coherence->refresh({reader.base + 100, 1});
  EXPECT_EQ(reader.base[100], std::byte{7});
}

TEST_F(NotCoherent, APutKeepsTheRestOfALineThatAnotherHostWroteBefore) {
  Bytes expected = noise(1024, 1);
  one.put(0, expected);
  two.put(70, noise(300, 2));
  copy(std::span(expected).subspan(70), noise(300, 2));
  EXPECT_TRUE(same_bytes(one.get(0, 1024), expected));
}

TEST_F(NotCoherent, EveryBlockOfALayoutIsPublishedAndRefreshed) {
  const std::array dimensions{program::Dimension{.count = 20, .stride = 250}};
  const program::Layout layout(24, dimensions);
  Bytes sent = noise(480, 1);
  Bytes got(480);
  one.move(true, 50, layout.shape, sent);
  two.move(false, 50, layout.shape, got);
  EXPECT_TRUE(same_bytes(got, sent));
}

TEST_F(NotCoherent, EveryStepOfAChainIsPublishedAndRefreshed) {
  Bytes sent = noise(200, 1);
  Bytes got(200);
  program::Chain writer;
  writer.add({.kind = WEFT_STEP_PUT, .a = {0, 1000}, .buffer = sent.data(), .size = 200});
  writer.add({.kind = WEFT_STEP_STORE, .a = {0, 512}, .b = {0, 1000}, .size = 8});
  writer.add({.kind = WEFT_STEP_ATOMIC, .op = WEFT_ATOMIC_ADD, .b = {0, 512}});
  one.run(writer);
  program::Chain reader;
  weft_value at = reader.add({.kind = WEFT_STEP_LOAD, .size = 8});
  at = reader.add({.kind = WEFT_STEP_LOAD, .a = {at, 0}, .size = 8});
  reader.add({.kind = WEFT_STEP_GET, .a = {at, 0}, .buffer = got.data(), .size = 200});
  two.run(reader);
  EXPECT_TRUE(same_bytes(got, sent));
}

TEST_F(NotCoherent, HostsCountExactly) {
  arbiter.atomic(WEFT_ATOMIC_ADD, 5);
  EXPECT_EQ(one.atomic(WEFT_ATOMIC_LOAD), 5U);
  const auto count = [](Host* host) {
    for (int turn = 0; turn < 500; ++turn) host->atomic(WEFT_ATOMIC_ADD, 1);
  };
  {
    const std::jthread thread(count, &one);
    count(&two);
  }
  for (Host* host : {&arbiter, &one, &two}) EXPECT_EQ(host->atomic(WEFT_ATOMIC_LOAD), 1005U);
}

}  // namespace
}  // namespace weft::test
