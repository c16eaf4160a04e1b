// Gets and puts, contiguous and by layouts, against the model.
#include <numeric>
#include <sstream>

#include "tests/conformance/model.hpp"
#include "tests/conformance/property.hpp"
#include "tests/conformance/site.hpp"

namespace weft::test {
namespace {

// One side of a transfer, for the library and for the model.
struct Shape {
  std::optional<Layout> layout;
  model::Blocks blocks;
  std::string text;
};

Shape contiguous(std::uint64_t size) { return {std::nullopt, {{0, size}}, std::to_string(size) + " bytes"}; }

Shape strided(std::uint64_t block, const std::vector<Dimension>& dimensions) {
  std::ostringstream text;
  text << "blocks of " << block;
  for (const Dimension& dimension : dimensions)
    text << " {" << dimension.count << ", " << dimension.stride << '}';
  return {Layout::strided(block, dimensions), model::strided(block, dimensions), text.str()};
}

Shape listed(const model::Blocks& pieces) {
  return {Layout::pieces(pieces), pieces, std::to_string(pieces.size()) + " pieces"};
}

// Gives each count a stride that clears the dimensions before it, then perhaps transposes them.
Shape any_strides(std::uint64_t block, const std::vector<std::uint64_t>& counts, bool may_overlap) {
  std::vector<Dimension> dimensions;
  std::uint64_t extent = block;
  for (const std::uint64_t count : counts) {
    const std::uint64_t gap = one_of<std::uint64_t>({0, 0, 1, 8, 56, extent < 256 ? extent : 3});
    const std::uint64_t stride = may_overlap && one_in(3) ? between(0, extent) : extent + gap;
    dimensions.push_back({count, stride});
    extent += (count - 1) * stride;
  }
  if (!dimensions.empty() && one_in(2)) std::swap(dimensions[0], dimensions[between(0, counts.size() - 1)]);
  return strided(block, dimensions);
}

// Cuts `size` bytes into pieces, some empty and some adjacent, and perhaps shuffles them.
Shape any_pieces(std::uint64_t size, bool may_overlap) {
  std::mt19937_64 random(between(0, 1000));
  const std::uint64_t longest = 2 + 2 * size / one_of<std::uint64_t>({1, 5, 100, 3000});
  model::Blocks pieces;
  for (std::uint64_t offset = random() % 16; size > 0; size -= pieces.back().size) {
    pieces.push_back({may_overlap ? random() % (offset + 1) : offset, std::min(size, random() % longest)});
    offset += pieces.back().size + (random() % 2 == 0 ? 0 : random() % 40);
  }
  if (one_in(2)) std::shuffle(pieces.begin(), pieces.end(), random);
  return listed(pieces);
}

// Moves `unit` times the product of `counts` bytes, in blocks that differ from call to call.
Shape any_shape(std::uint64_t unit, std::vector<std::uint64_t> counts, bool may_overlap) {
  if (one_in(4)) {
    return any_pieces(std::accumulate(counts.begin(), counts.end(), unit, std::multiplies()), may_overlap);
  }
  if (!counts.empty()) std::swap(counts.back(), counts[between(0, counts.size() - 1)]);
  for (; !counts.empty() && one_in(4); counts.pop_back()) unit *= counts.back();
  return any_strides(unit, counts, may_overlap);
}

std::vector<std::uint64_t> any_counts(std::uint64_t most_blocks) {
  std::vector<std::uint64_t> counts(between(0, WEFT_MAX_DIMENSIONS));
  const std::uint64_t longest = counts.size() > 4 ? 3 : counts.size() > 2 ? 12 : 1500;
  for (std::uint64_t& count : counts) {
    count = between(1, std::min(longest, most_blocks));
    most_blocks /= count;
  }
  return counts;
}

class Transfers : public Conformance {
 protected:
  enum class Direction { get, put };

  // Runs one transfer, then compares all of the region and all of the buffer with the model.
  Verdict matches_model(Direction direction, std::uint64_t offset, const Shape& far, const Shape& near,
                        bool queued = false) {
    // With a layout in play the buffer may be longer than is needed.
    Buffer buffer(model::extent_of(near.blocks) + (far.layout || near.layout ? 5 : 0), ++seed_);
    Bytes expected = buffer.copy();
    const auto window = std::span(array_).subspan(offset);
    if (direction == Direction::put) {
      model::scatter(window, far.blocks, model::gather(expected, near.blocks));
    } else {
      model::scatter(expected, near.blocks, model::gather(window, far.blocks));
    }

    Verdict verdict = succeeded(transfer(direction, offset, far, near, buffer.bytes(), queued));
    if (verdict) verdict = buffer.holds(expected);
    if (verdict) verdict = same_bytes(subject.memory, array_) << " in the region";
    if (verdict) return verdict;
    copy(subject.memory, array_);
    return verdict << (direction == Direction::put ? "; put at " : "; get at ") << offset << ", region "
                   << far.text << ", buffer " << near.text << (queued ? ", queued" : "");
  }

  void expect_both_ways(std::uint64_t offset, const Shape& far, const Shape& near) {
    EXPECT_TRUE(matches_model(Direction::get, offset, far, near));
    EXPECT_TRUE(matches_model(Direction::put, offset, far, near));
  }

  std::uint64_t any_offset(const Shape& far) const {
    const std::uint64_t last = subject.memory.size() - model::extent_of(far.blocks);
    return one_of<std::uint64_t>({0, last, between(0, last), between(0, last)});
  }

  Verdict any_layouts_match_model(bool in_region, bool in_buffer) {
    const Direction direction = one_of({Direction::get, Direction::put});
    const std::uint64_t unit = one_of<std::uint64_t>(
        {1, 2, 4, 8, 8, 16, 32, 64, between(1, 100), between(100, 5000), between(16_KiB - 64, 200_KiB)});
    const std::vector<std::uint64_t> counts = any_counts(std::min<std::uint64_t>(6000, 1_MiB / unit));
    const Shape packed = contiguous(std::accumulate(counts.begin(), counts.end(), unit, std::multiplies()));
    // Only the side that is read may overlap itself: which of two writes wins is open.
    const Shape far = any_shape(unit, counts, direction == Direction::get && one_in(4));
    const Shape near = any_shape(unit, counts, direction == Direction::put && one_in(4));
    for (const Shape* shape : {&far, &near}) {
      if (shape->layout->size() != packed.blocks[0].size ||
          shape->layout->extent() != model::extent_of(shape->blocks)) {
        return testing::AssertionFailure() << "wrong size or extent: " << shape->text;
      }
    }
    const Shape& region_side = in_region ? far : packed;
    return matches_model(direction, any_offset(region_side), region_side, in_buffer ? near : packed,
                         one_in(2));
  }

  void SetUp() override { copy(subject.memory, array_); }

  Subject subject = site.subject(5_MiB + 13);

 private:
  std::error_code transfer(Direction direction, std::uint64_t offset, const Shape& far, const Shape& near,
                           std::span<std::byte> bytes, bool queued) {
    const Region& region = subject.region;
    const bool put = direction == Direction::put;
    if (!queued && !far.layout && !near.layout) {
      return put ? queue.put(region, offset, bytes) : queue.get(region, offset, bytes);
    }
    Operation operation = put ? Operation::put(region, offset, bytes) : Operation::get(region, offset, bytes);
    if (far.layout) operation.region_layout(*far.layout);
    if (near.layout) operation.buffer_layout(*near.layout);
    if (!queued) return queue.execute(operation);
    if (const std::error_code error = queue.prepare(operation)) return error;
    return finish_all(queue).at(0).error();
  }

  Bytes array_ = noise(subject.memory.size(), 0);
  std::uint64_t seed_ = 0;
};

TEST_F(Conformance, NewRegionIsOnThePathUnderTestAndReadsAsZeros) {
  for (const std::uint64_t size : {std::uint64_t{1}, 4_KiB + 1, 3_MiB}) {
    const Subject subject = site.subject(size);
    EXPECT_EQ(subject.region.path(), site.way().path);
    EXPECT_EQ(subject.region.size(), size);
    EXPECT_EQ(subject.region.data(), nullptr);
    EXPECT_FALSE(subject.region.read_only());
    const auto provider = site.way().environment.find("WEFT_FABRIC_PROVIDER");
    if (provider != site.way().environment.end()) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, provider->second, subject.region.path_reason());
    }
    Buffer buffer(size, 1);
    EXPECT_OK(queue.get(subject.region, 0, buffer.bytes()));
    EXPECT_TRUE(buffer.holds(Bytes(size)));
  }
}

TEST_F(Transfers, RandomContiguousTransfersMatchTheModel) {
  EXPECT_TRUE(holds_for_all([&] {
    const Shape shape = contiguous(one_of<std::uint64_t>(
        {between(0, 16), between(0, 300), between(0, 70_KiB), between(16_KiB - 200, 16_KiB + 200),
         between(1_MiB - 64, 1_MiB + 64), between(0, 5_MiB)}));
    return matches_model(one_of({Direction::get, Direction::put}), any_offset(shape), shape, shape,
                         one_in(2));
  }));
}

TEST_F(Transfers, SizesAroundEachPowerOfTwoMatchTheModel) {
  for (std::uint64_t power = 1; power <= 4_MiB; power *= 2) {
    for (const std::uint64_t size : {power - 1, power, power + 1}) {
      expect_both_ways(subject.memory.size() - size, contiguous(size), contiguous(size));
    }
  }
}

TEST_F(Transfers, RandomRegionLayoutsMatchTheModel) {
  EXPECT_TRUE(holds_for_all([&] { return any_layouts_match_model(true, false); }));
}

TEST_F(Transfers, RandomBufferLayoutsMatchTheModel) {
  EXPECT_TRUE(holds_for_all([&] { return any_layouts_match_model(false, true); }));
}

TEST_F(Transfers, RandomLayoutsOnBothSidesMatchTheModel) {
  EXPECT_TRUE(holds_for_all([&] { return any_layouts_match_model(true, true); }));
}

TEST_F(Transfers, EverySmallBlockSizeMatchesTheModel) {
  for (std::uint64_t block = 1; block <= 65; ++block) {
    const std::uint64_t count = 60 + block;
    expect_both_ways(block, strided(block, {{count, block * (2 + block % 3)}}), contiguous(block * count));
  }
}

TEST_F(Transfers, LayoutsOfMegabytesMatchTheModel) {
  expect_both_ways(3, strided(8, {{512, 16}, {300, 8200}}), strided(12, {{102'400, 13}}));
  expect_both_ways(1, strided(1_MiB + 1, {{3, 1_MiB + 100}}),
                   strided(3, {{1, 7}, {1, 9}, {1, 0}, {1_MiB + 1, 3}}));
  expect_both_ways(0, strided(300_KiB, {{2, 2_MiB}, {4, 400_KiB}}), strided(400_KiB, {{6, 401_KiB}}));
  model::Blocks backwards = model::strided(5, {{40'000, 100}});
  std::reverse(backwards.begin(), backwards.end());
  expect_both_ways(7, listed(backwards), contiguous(200'000));
}

TEST_F(Transfers, EmptyLayoutsMoveNothing) {
  expect_both_ways(64, strided(8, {{0, 64}}), contiguous(0));
  expect_both_ways(64, strided(0, {{10, 64}}), contiguous(0));
  expect_both_ways(subject.memory.size(), listed({}), strided(8, {{4, 8}, {0, 64}}));
}

TEST_F(Transfers, OneOfTheOverlappingWritesWins) {
  Bytes bytes(3 * 8);
  for (int block = 0; block < 3; ++block) std::memset(&bytes[block * 8], 1 + block, 8);
  Bytes expected(subject.memory.begin(), subject.memory.end());
  EXPECT_OK(queue.put(subject.region, 8, Layout::strided(8, {{3, 0}}), bytes));
  for (std::size_t at = 8; at < 16; ++at) {
    expected[at] = std::clamp(subject.memory[at], std::byte{1}, std::byte{3});
  }
  EXPECT_TRUE(same_bytes(subject.memory, expected));
}

}  // namespace
}  // namespace weft::test
