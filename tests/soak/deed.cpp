#include "tests/soak/deed.hpp"

#include <algorithm>
#include <cstring>

namespace weft::soak {
namespace {

constexpr std::uint64_t max_pieces = 512;
constexpr std::uint64_t poison_seed = 1;

Bytes slice(std::span<const std::byte> bytes, std::uint64_t offset, std::uint64_t size) {
  return {bytes.data() + offset, bytes.data() + offset + size};
}

void append(Bytes& to, const Bytes& more) { to.insert(to.end(), more.begin(), more.end()); }

template <class T>
Bytes bytes_of(T word) {
  return slice(std::as_bytes(std::span(&word, 1)), 0, sizeof word);
}

template <class T>
T word_at(std::span<const std::byte> bytes, std::uint64_t offset) {
  T word{};
  std::memcpy(&word, &bytes[offset], sizeof word);
  return word;
}

template <class T>
T result_of(Atomic op, T word, T operand, T expected) {
  switch (op) {
    case Atomic::load: return word;
    case Atomic::exchange: return operand;
    case Atomic::compare_swap: return word == expected ? operand : word;
    case Atomic::add: return word + operand;
    case Atomic::bit_and: return word & operand;
    case Atomic::bit_or: return word | operand;
    case Atomic::bit_xor: return word ^ operand;
    case Atomic::min: return std::min(word, operand);
    case Atomic::max: break;
  }
  return std::max(word, operand);
}

}  // namespace

Deed::Deed(Worker& worker, const Region& region, std::span<const std::byte> before, Lane lane)
    : worker_(worker), region_(region), lane_(lane) {
  const std::uint64_t kind = worker.below(10);
  if (kind < 4) {
    const std::uint64_t size = worker.size_up_to(lane.size);
    draw_transfer({{0, size}}, lane.offset + worker.below(lane.size - size + 1), before);
  } else if (kind < 6) {
    draw_transfer(kind == 4 ? draw_strides() : draw_pieces(), lane.offset, before);
  } else if (kind < 8) {
    draw_chain(before);
  } else if (region.block_size() != 0) {
    draw_zeroing();
  } else if (kind == 8) {
    draw_atomic<std::uint32_t>(before);
  } else {
    draw_atomic<std::uint64_t>(before);
  }
}

std::vector<Piece> Deed::draw_strides() {
  const std::uint64_t block = worker_.size_up_to(lane_.size / 4);
  std::vector<Piece> pieces{{0, block}};
  std::vector<Dimension> dimensions;
  for (std::uint64_t extent = block; dimensions.size() < 3 && extent <= lane_.size / 4;) {
    const std::uint64_t stride = extent + worker_.below(extent + 1);
    const std::uint64_t count = worker_.size_up_to(std::min(lane_.size / stride, max_pieces / pieces.size()));
    for (std::size_t from = 0, end = pieces.size() * (count - 1); from < end; ++from)
      pieces.push_back({pieces[from].offset + stride, block});
    dimensions.push_back({count, stride});
    extent += (count - 1) * stride;
  }
  region_layout_ = Layout::strided(block, dimensions);
  return pieces;
}

std::vector<Piece> Deed::draw_pieces() {
  std::vector<Piece> pieces(worker_.size_up_to(max_pieces / 8));
  const std::uint64_t room = lane_.size / pieces.size();
  for (std::uint64_t offset = 0; Piece & piece : pieces) {
    piece.size = worker_.size_up_to(room);
    piece.offset = offset + worker_.below(room - piece.size + 1);
    offset += room;
  }
  std::shuffle(pieces.begin(), pieces.end(), worker_.random);
  region_layout_ = Layout::pieces(pieces);
  return pieces;
}

void Deed::draw_transfer(const std::vector<Piece>& pieces, std::uint64_t offset,
                         std::span<const std::byte> before) {
  const bool writes = worker_.one_in(2);
  const std::uint64_t size = region_layout_ ? region_layout_->size() : pieces[0].size;
  Bytes packed = writes ? pattern(size, worker_.random()) : Bytes();
  for (std::uint64_t done = 0; const Piece& piece : pieces) {
    if (writes) {
      writes_.push_back({0, {offset + piece.offset, slice(packed, done, piece.size)}});
    } else {
      append(packed, slice(before, offset + piece.offset, piece.size));
    }
    done += piece.size;
  }

  // A buffer with a layout has a gap in it, which a get must leave as it is.
  const std::uint64_t gap = region_layout_ && size > 1 && worker_.one_in(3) ? 24 : 0;
  Bytes buffer = pattern(size + gap, worker_.random());
  if (!writes) sink_ = buffer;
  const std::uint64_t first = gap != 0 ? worker_.size_up_to(size - 1) : size;
  std::memcpy(buffer.data(), packed.data(), first);
  std::memcpy(buffer.data() + first + gap, packed.data() + first, size - first);
  (writes ? source_ : expected_) = std::move(buffer);

  operation_ = writes ? Operation::put(region_, offset, source_) : Operation::get(region_, offset, sink_);
  if (region_layout_) operation_->region_layout(*region_layout_);
  if (gap != 0)
    operation_->buffer_layout(
        buffer_layout_.emplace(Layout::pieces({{0, first}, {first + gap, size - first}})));
  work_ = region_layout_ ? layout : writes ? put : get;
}

template <class T>
void Deed::draw_atomic(std::span<const std::byte> before) {
  constexpr std::array ops{Atomic::load,    Atomic::exchange, Atomic::compare_swap, Atomic::add,
                           Atomic::add,     Atomic::add,      Atomic::bit_and,      Atomic::bit_or,
                           Atomic::bit_xor, Atomic::min,      Atomic::max};
  const Atomic op = ops[worker_.below(ops.size())];
  const std::uint64_t offset = lane_.offset + worker_.below(lane_.size / sizeof(T)) * sizeof(T);
  const T word = word_at<T>(before, offset), operand = static_cast<T>(worker_.random()),
          expected = word + static_cast<T>(worker_.below(2));
  expected_ = bytes_of(word);
  sink_ = bytes_of<T>(~word);
  writes_.push_back({0, {offset, bytes_of(result_of(op, word, operand, expected)), true}});
  operation_ =
      Operation::atomic<T>(region_, offset, op, operand, reinterpret_cast<T*>(sink_.data()), expected);
  work_ = atomic;
}

// It counts, writes a record, reads that back through a pointer, and sets a flag if a condition holds.
void Deed::draw_chain(std::span<const std::byte> before) {
  const bool memory = region_.block_size() == 0;
  const std::uint64_t counter = lane_.offset, pointer = counter + 8, flag = counter + 16,
                      room = lane_.size - 24;
  const std::uint64_t size = worker_.size_up_to(std::min(room, 128_KiB));
  const std::uint64_t record = counter + 24 + worker_.below(room - size + 1), mark = worker_.random();
  Chain& steps = chain_.emplace();
  const auto writes = [&](std::uint64_t offset, Bytes bytes, bool word) {
    writes_.push_back({steps.size() - 1, {offset, std::move(bytes), word && memory, !writes_.empty()}});
  };
  source_ = pattern(size, worker_.random());
  sink_ = pattern(size, worker_.random());
  expected_ = source_;
  append(expected_, slice(before, counter, 8));

  first_word_ = memory ? steps.fetch_add(counter, mark) : steps.load(counter);
  if (memory) writes(counter, bytes_of(word_at<std::uint64_t>(before, counter) + mark), true);
  steps.put(record, source_);
  writes(record, source_, false);
  steps.store(pointer, record);
  writes(pointer, bytes_of(record), true);
  const Value loaded = steps.load(pointer);
  steps.get(loaded, sink_);
  if (worker_.one_in(8)) refusing_step_ = steps.size();
  steps.require(refusing_step_ ? loaded != record : loaded == record);
  steps.store(flag, mark);
  if (!refusing_step_) writes(flag, bytes_of(mark), true);
  operation_ = Operation::run(region_, steps);
  work_ = chain;
}

void Deed::draw_zeroing() {
  const std::uint64_t size = worker_.size_up_to(lane_.size);
  const std::uint64_t offset = lane_.offset + worker_.below(lane_.size - size + 1);
  writes_.push_back({0, {offset, Bytes(size)}});
  operation_ = Operation::zero(region_, offset, size);
  work_ = put;
}

Completion Deed::run() {
  Queue& queue = worker_.queue;
  const weft_op& raw = operation_->raw();
  const bool plain = !region_layout_;
  const std::error_code error = chain_                             ? queue.run(region_, *chain_)
                                : plain && raw.kind == WEFT_OP_PUT ? queue.put(region_, raw.offset, source_)
                                : plain && raw.kind == WEFT_OP_GET ? queue.get(region_, raw.offset, sink_)
                                                                   : queue.execute(*operation_);
  if (error && error != queue.last_failure().error())
    throw Violation("`last_failure` has another error than the call");
  return error ? queue.last_failure() : Completion();
}

std::error_code Deed::end(const Completion& completion, Model& model) {
  std::error_code error = completion.error();
  if (error && completion.outcome() == Outcome::applied)
    throw Violation("an operation has failed, and is called applied");
  if (refusing_step_ && !error) throw Violation("a chain has passed a condition that is false");
  if (refusing_step_ == completion.step() && error == Errc::condition_failed) error = {};

  const bool unknown = completion.outcome() == Outcome::unknown;
  for (const auto& [number, write] : writes_) {
    if (!error || (chain_ && number < completion.step())) {
      model.apply(write);
    } else if (unknown) {
      model.doubt(write);
    }
  }
  if (error && !writes_.empty())
    ++(unknown ? worker_.tally(region_).unknown : worker_.tally(region_).not_applied);

  read_ = sink_;
  if (chain_) append(read_, bytes_of(chain_->result(first_word_)));
  for (Bytes* const buffer : {&source_, &sink_})
    std::ranges::copy(pattern(buffer->size(), poison_seed), buffer->begin());
  return error;
}

void Deed::check_reading() const {
  expect_same(read_, expected_,
              "what one of the " + std::string(work_names[work_]) + " at " +
                  std::to_string(chain_ ? lane_.offset : operation_->raw().offset) + " has read");
  worker_.count(region_, work_, expected_.size());
}

void Deed::check_left_alone() const {
  expect_same(sink_, pattern(sink_.size(), poison_seed), "the buffer of an operation that had ended");
}

}  // namespace weft::soak
