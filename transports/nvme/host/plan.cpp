#include "transports/nvme/host/plan.hpp"

namespace weft::nvme {
namespace {

using program::Cursor;
using program::Shape;
using program::Task;

// To read this much more costs less than another command.
constexpr std::uint64_t max_gap_bytes = std::uint64_t{16} << 10;
// From here on, a copy costs more than a command for the edge does.
constexpr std::uint64_t large_bytes = std::uint64_t{64} << 10;

// Takes in runs for as long as they lie within `reach` bytes of the first block.
Cut gather(const Task& task, const Span& ranks, Walk& walk, std::uint64_t block,
           std::uint64_t reach) noexcept {
  const auto down = [=](std::uint64_t offset) { return offset & ~(block - 1); };
  const auto up = [=](std::uint64_t offset) { return down(offset + block - 1); };
  const std::uint64_t begin = down(walk.offset());
  Cut cut{.rank = ranks.begin, .blocks = {begin, begin}};
  std::uint64_t covered = begin;
  const auto leave_out = [&](std::uint64_t end) {
    if (end > covered) cut.edges = {cut.edges.size() == 0 ? down(covered) : cut.edges.begin, up(end)};
  };

  while (cut.length < ranks.size()) {
    const std::uint64_t first = walk.offset();
    if (first < begin || first - begin >= reach ||
        down(first) > cut.blocks.end + (task.write ? 0 : max_gap_bytes))
      break;
    const std::uint64_t size = std::min({walk.run(), begin + reach - first, ranks.size() - cut.length});
    leave_out(first);
    covered = std::max(covered, first + size);
    cut.blocks.end = up(covered);
    cut.length += size;
    walk.skip(size);
  }
  leave_out(cut.blocks.end);
  return cut;
}

}  // namespace

Cut plan(const Task& task, const Span& ranks, const Rules& rules) noexcept {
  Walk walk(task, ranks.begin);
  const Shape in_buffer = task.buffer_shape();
  const Cursor here(in_buffer, walk.position());
  std::byte* const data = task.buffer != nullptr ? task.buffer + here.offset() : nullptr;
  const std::uint64_t offset = walk.offset();
  const std::uint64_t unbroken = std::min({walk.run(), here.run(), ranks.size(), rules.max_transfer_bytes});
  const auto direct = [&](std::uint64_t size) {
    return Cut{ranks.begin, size, {offset, offset + size}, {}, true, data};
  };

  const std::uint64_t large =
      std::max(std::min(large_bytes, rules.max_transfer_bytes), rules.min_direct_bytes);
  const std::uint64_t head = -offset & (rules.block_bytes - 1);
  const bool has_large = unbroken >= head && unbroken - head >= large;
  if (has_large && head == 0) return direct(unbroken & ~(rules.block_bytes - 1));
  const Cut cut =
      gather(task, ranks, walk, rules.block_bytes,
             has_large ? rules.block_bytes : std::min(rules.max_stage_bytes, rules.max_transfer_bytes));
  const bool exact = cut.length <= unbroken && cut.length == cut.blocks.size();
  return exact && cut.length >= rules.min_direct_bytes ? direct(cut.length) : cut;
}

void copy_staged(const Task& task, const Cut& cut, std::byte* stage) noexcept {
  const Shape in_buffer = task.buffer_shape();
  Walk walk(task, cut.rank);
  for (std::uint64_t left = cut.length; left != 0;) {
    const Shape run = Shape::contiguous(std::min(walk.run(), left));
    const program::Place staged{stage + (walk.offset() - cut.blocks.begin), run};
    const program::Place own{task.buffer, in_buffer, walk.position()};
    if (task.buffer == nullptr) {
      std::memset(staged.base, 0, run.size);
    } else {
      program::copy(task.write ? staged : own, task.write ? own : staged, run.size);
    }
    left -= run.size;
    walk.skip(run.size);
  }
}

}  // namespace weft::nvme
