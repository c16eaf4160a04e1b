#include "allocator/shared/blocks.hpp"

#include <algorithm>
#include <bit>

namespace weft::allocator::shared {
namespace {

constexpr unsigned no_list = rows * columns;
constexpr std::uint64_t rows_at = offsetof(Header, rows_in_use);
constexpr std::uint64_t size_before = offsetof(BlockHeader, size_before);
constexpr std::uint64_t next_link = offsetof(BlockHeader, next);
constexpr std::uint64_t previous_link = offsetof(BlockHeader, previous);

constexpr std::uint64_t columns_at(unsigned row) {
  return offsetof(Header, columns_in_use) + row * sizeof(Word);
}
constexpr std::uint64_t head_at(unsigned list) { return offsetof(Header, lists) + list * sizeof(Word); }
constexpr std::uint64_t bitmap_at(std::uint64_t offset) {
  return Geometry::bitmap + offset / granule / 64 * sizeof(Word);
}
constexpr unsigned bitmap_bit(std::uint64_t offset) { return offset / granule % 64; }

constexpr Word with_bit(Word word, unsigned bit, bool set) {
  return set ? word | Word{1} << bit : word & ~(Word{1} << bit);
}

constexpr unsigned list_of(std::uint64_t size) {
  const std::uint64_t granules = size / granule;
  const auto shift = static_cast<unsigned>(std::bit_width(granules / (2 * columns)));
  return shift * columns + static_cast<unsigned>(granules >> shift);
}
static_assert(list_of(496) == 31 && list_of(512) == 32 && list_of(max_region_bytes - 1) == no_list - 1);

// What to leave free at the front of a block so that the rest is aligned: nothing, or enough for a block.
constexpr std::uint64_t lead_of(Block block, std::uint64_t alignment) {
  if (block.payload() % alignment == 0) return 0;
  return base::round_up(block.payload() + min_block, alignment) - block.payload();
}

}  // namespace

void Blocks::format() {
  mark_start(geometry_.first, true);
  link({geometry_.first, geometry_.end - geometry_.first, State::free});
}

std::optional<Block> Blocks::allocate(std::uint64_t size_bytes, std::uint64_t alignment) {
  if (size_bytes > geometry_.end - geometry_.first) return std::nullopt;
  const std::uint64_t size = std::max(base::round_up(size_bytes + overhead, granule), min_block);
  const std::optional<Block> found = find_fit(size, alignment);
  if (!found) return std::nullopt;
  after(*found);  // Its size is about to be trusted with a caller's data.
  unlink(*found);

  Block block{found->start + lead_of(*found, alignment), size, State::live};
  if (block.start != found->start) {
    mark_start(block.start, true);
    link({found->start, block.start - found->start, State::free});
  }
  if (const std::uint64_t rest = found->end() - block.end(); rest < min_block) {
    block.size += rest;
  } else {
    mark_start(block.end(), true);
    link({block.end(), rest, State::free});
  }
  write(block);
  transaction_.add(offsetof(Header, used_bytes), block.size);
  transaction_.add(offsetof(Header, live_blocks), 1);
  return block;
}

void Blocks::free(Block block) {
  transaction_.subtract(offsetof(Header, used_bytes), block.size);
  transaction_.subtract(offsetof(Header, live_blocks), 1);
  const std::optional<Block> left = before(block), right = after(block);
  if (right && right->state == State::free) {
    after(*right);
    unlink(*right);
    mark_start(right->start, false);
    block.size += right->size;
  }
  if (left && left->state == State::free) {
    unlink(*left);
    mark_start(block.start, false);
    block = {left->start, left->size + block.size, State::free};
  }
  link({block.start, block.size, State::free});
}

void Blocks::set_state(Block block, State state) {
  transaction_.set(block.start, block.size | static_cast<Word>(state));
}

Block Blocks::at(std::uint64_t start, State state) const {
  const Block block = at(start);
  require(block.state == state, "a block is not in the state that refers to it", start);
  return block;
}

std::optional<Block> Blocks::handed_out(std::uint64_t payload) const {
  if (!starts_block(payload - overhead)) return std::nullopt;
  const Block block = at(payload - overhead);
  return block.state == State::free ? std::nullopt : std::optional(block);
}

bool Blocks::may_be_callers(std::uint64_t offset) const {
  if (offset < geometry_.first || offset >= geometry_.end) return false;
  // The search for the block's start is bounded, so that a slot deep in a large array costs no more.
  constexpr std::uint64_t word_covers = 64 * granule, reach = 64 * word_covers;
  std::uint64_t from = offset / word_covers * word_covers;
  Word starts = transaction_.get(bitmap_at(from)) & ~Word{0} >> (63 - bitmap_bit(offset));
  for (; starts == 0; starts = transaction_.get(bitmap_at(from))) {
    if (offset - from >= reach) return true;
    require(from > geometry_.first, "the first block is missing from the bitmap", geometry_.first);
    from -= word_covers;
  }
  const Block block = at(from + (std::bit_width(starts) - 1) * granule);
  return block.state != State::free && offset >= block.payload();
}

bool Blocks::starts_block(std::uint64_t offset) const {
  return offset >= geometry_.first && offset <= geometry_.end - min_block && offset % granule == 0 &&
         (transaction_.get(bitmap_at(offset)) >> bitmap_bit(offset) & 1) != 0;
}

void Blocks::mark_start(std::uint64_t offset, bool starts) {
  transaction_.set(bitmap_at(offset),
                   with_bit(transaction_.get(bitmap_at(offset)), bitmap_bit(offset), starts));
}

Block Blocks::at(std::uint64_t start) const {
  require(starts_block(start), "a reference leads to no block", start);
  const Word word = transaction_.get(start);
  const Block block{start, word / granule * granule, static_cast<State>(word % granule)};
  require(block.size >= min_block && block.size <= geometry_.end - start && block.state >= State::free &&
              block.state <= State::named,
          "a block's header is overwritten", start);
  return block;
}

std::optional<Block> Blocks::after(Block block) const {
  if (block.end() == geometry_.end) return std::nullopt;
  const Block right = at(block.end());
  require(transaction_.get(right.start + size_before) == block.size, "neighbours disagree on a size",
          right.start);
  return right;
}

std::optional<Block> Blocks::before(Block block) const {
  if (block.start == geometry_.first) return std::nullopt;
  const Block left = at(block.start - transaction_.get(block.start + size_before));
  require(left.end() == block.start, "neighbours disagree on a size", block.start);
  return left;
}

void Blocks::write(Block block) {
  set_state(block, block.state);
  if (block.end() != geometry_.end) transaction_.set(block.end() + size_before, block.size);
}

unsigned Blocks::first_list_from(unsigned list) const {
  if (list >= no_list) return no_list;
  unsigned row = list / columns;
  Word in_use = transaction_.get(columns_at(row)) & ~Word{0} << list % columns;
  if (in_use == 0) {
    const Word later = transaction_.get(rows_at) & ~Word{1} << row;
    if (later == 0) return no_list;
    row = static_cast<unsigned>(std::countr_zero(later));
    require(row < rows, "the index of free lists is overwritten", rows_at);
    in_use = transaction_.get(columns_at(row));
  }
  const auto column = static_cast<unsigned>(std::countr_zero(in_use));
  require(column < columns, "the index of free lists is overwritten", columns_at(row));
  return row * columns + column;
}

// A walk that checks each link backwards cannot go round in a circle.
Block Blocks::member(unsigned list, std::uint64_t start, std::uint64_t previous) const {
  const Block block = at(start, State::free);
  require(list_of(block.size) == list && transaction_.get(start + previous_link) == previous,
          "a free list is broken", start);
  return block;
}

std::optional<Block> Blocks::find_fit(std::uint64_t size, std::uint64_t alignment) const {
  const std::uint64_t enough = alignment > granule ? size + alignment + granule : size;
  if (const unsigned list = first_list_from(list_of(enough - granule) + 1); list != no_list) {
    return member(list, transaction_.get(head_at(list)), 0);
  }
  // Only a heap that is nearly full gets here, to the lists of which some members may fit.
  for (unsigned list = first_list_from(list_of(size)); list != no_list; list = first_list_from(list + 1)) {
    std::uint64_t previous = 0;
    for (Word start = transaction_.get(head_at(list)); start != 0;
         start = transaction_.get(start + next_link)) {
      const Block block = member(list, start, std::exchange(previous, start));
      if (lead_of(block, alignment) + size <= block.size) return block;
    }
  }
  return std::nullopt;
}

void Blocks::link(Block block) {
  const unsigned list = list_of(block.size);
  const Word head = transaction_.get(head_at(list));
  if (head != 0) transaction_.set(member(list, head, 0).start + previous_link, block.start);
  write(block);
  transaction_.set(block.start + next_link, head);
  transaction_.set(block.start + previous_link, 0);
  set_head(list, block.start);
}

void Blocks::unlink(Block block) {
  const unsigned list = list_of(block.size);
  const Word next = transaction_.get(block.start + next_link);
  const Word previous = transaction_.get(block.start + previous_link);
  const std::uint64_t referrer = previous == 0 ? head_at(list) : at(previous, State::free).start + next_link;
  require(transaction_.get(referrer) == block.start, "a free list is broken", block.start);
  if (next != 0) transaction_.set(member(list, next, block.start).start + previous_link, previous);
  if (previous == 0) return set_head(list, next);
  transaction_.set(referrer, next);
}

void Blocks::set_head(unsigned list, std::uint64_t start) {
  const bool was_empty = transaction_.get(head_at(list)) == 0;
  transaction_.set(head_at(list), start);
  if (was_empty == (start == 0)) return;
  const unsigned row = list / columns;
  const Word in_use = with_bit(transaction_.get(columns_at(row)), list % columns, start != 0);
  transaction_.set(columns_at(row), in_use);
  transaction_.set(rows_at, with_bit(transaction_.get(rows_at), row, in_use != 0));
}

std::uint64_t Blocks::check() const {
  std::uint64_t free_blocks = 0, live_blocks = 0, named_blocks = 0, used_bytes = 0;
  bool follows_free = false;
  for (std::optional<Block> block = at(geometry_.first); block; block = after(*block)) {
    const bool is_free = block->state == State::free;
    require(!(is_free && follows_free), "two free blocks are not joined", block->start);
    follows_free = is_free;
    ++(is_free ? free_blocks : live_blocks);
    if (!is_free) used_bytes += block->size;
    if (block->state == State::named) ++named_blocks;
  }
  for (const auto& [offset, counted] : {Change{offsetof(Header, used_bytes), used_bytes},
                                        Change{offsetof(Header, live_blocks), live_blocks}}) {
    require(transaction_.get(offset) == counted, "a count differs from the blocks", offset);
  }
  std::uint64_t starts = 0;
  for (std::uint64_t offset = Geometry::bitmap; offset < geometry_.first; offset += sizeof(Word)) {
    starts += std::popcount(transaction_.get(offset));
  }
  require(starts == free_blocks + live_blocks, "the bitmap shows a block too many", Geometry::bitmap);
  check_lists(free_blocks);
  return named_blocks;
}

void Blocks::check_lists(std::uint64_t free_blocks) const {
  Word rows_in_use = 0;
  for (unsigned row = 0; row < rows; ++row) {
    Word in_use = 0;
    for (unsigned list = row * columns; list < (row + 1) * columns; ++list) {
      std::uint64_t previous = 0;
      for (Word start = transaction_.get(head_at(list)); start != 0;
           start = transaction_.get(start + next_link)) {
        member(list, start, std::exchange(previous, start));
        require(free_blocks-- != 0, "the lists hold more blocks than are free", start);
      }
      in_use = with_bit(in_use, list % columns, previous != 0);
    }
    require(transaction_.get(columns_at(row)) == in_use, "the index differs from the lists", columns_at(row));
    rows_in_use = with_bit(rows_in_use, row, in_use != 0);
  }
  require(transaction_.get(rows_at) == rows_in_use, "the index differs from the lists", rows_at);
  require(free_blocks == 0, "a free block is on no list", head_at(0));
}

}  // namespace weft::allocator::shared
