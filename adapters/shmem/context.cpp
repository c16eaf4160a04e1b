#include "adapters/shmem/context.hpp"

#include "adapters/shmem/executable.hpp"

namespace weft::shmem {
namespace {

void check_pe(int pe) {
  if (pe < 0 || pe >= directory.pe_count)
    base::fail(Errc::invalid_argument, "there is no PE {}; the job has PEs 0 to {}", pe,
               directory.pe_count - 1);
}

// A constant is not in any segment, and the caller's own is as good as another PE's.
bool is_constant(const void* address, std::size_t size) noexcept {
  std::size_t offset = 0;
  return directory.find(address, offset) == nullptr && is_in_executable(address, size);
}

weft_op op_of(const Atomic& atomic, const weft_region* region, std::uint64_t offset) noexcept {
  return {.kind = WEFT_OP_ATOMIC,
          .region = region,
          .offset = offset,
          .atomic = atomic.op,
          .type = atomic.type,
          .operand = atomic.operand,
          .expected = atomic.expected};
}

}  // namespace

Context::Context(Space& space) : space_(space), slots_(depth), queue_(space.runtime(), {.depth = depth}) {
  for (auto slot = slots_.rbegin(); slot != slots_.rend(); ++slot) unused_.push_back(&*slot);
}

void Context::check(base::Status status, int pe) const {
  if (status == WEFT_OK || forgiving_) return;
  base::fail(static_cast<Errc>(status), "an operation on PE {} has failed: {}{}", pe,
             weft_status_text(status),
             status == WEFT_ERROR_TIMED_OUT ? "; if it is only slow, raise WEFT_TIMEOUT" : "");
}

Context::Target Context::reach(const void* address, std::size_t size, int pe) {
  check_pe(pe);
  const auto [segment, offset] = Space::locate(address, size);
  if (const runtime::Region* known = Space::region(segment, pe)) return {known, offset};
  const runtime::Region& board = space_.open_board(pe);
  if (segment == Space::board_segment) return {&board, offset};

  Board::Ticket ticket{};
  const std::uint64_t published = Space::locate(&space_.board().tickets[segment], sizeof ticket).offset;
  check(queue_.transfer(&board, published, ticket.data(), ticket.size() - 1, WEFT_OP_GET), pe);
  return {&space_.open(segment, pe, ticket.data()), offset};
}

Context::Target Context::reach_word(const void* word, const Atomic& atomic, int pe) {
  const unsigned width = program::width_of(atomic.type);
  const Target target = reach(word, width, pe);
  if (target.offset % width != 0)
    base::fail(Errc::misaligned, "the address {} is not a multiple of {}", word, width);
  return target;
}

Context::Slot& Context::take_slot(int pe) {
  // Waiting for many at once lets the operations that follow share messages.
  if (unused_.empty()) reap(depth / 4);
  Slot& slot = *unused_.back();
  unused_.pop_back();
  slot.pe = pe;
  return slot;
}

// What is too large to copy keeps its caller until it is done.
void* Context::stage(Slot& slot, const void* source, std::size_t size, Until& until) noexcept {
  if (until == Until::buffer_free && size > slot.copy.size()) until = Until::done;
  if (until != Until::buffer_free) return const_cast<void*>(source);
  return std::memcpy(slot.copy.data(), source, size);
}

void Context::start(weft_op op, Slot& slot) {
  op.tag = reinterpret_cast<std::uintptr_t>(&slot);
  busy_ = true;
  check(queue_.prepare(op), slot.pe);
  queue_.submit();
}

void Context::reap(std::size_t at_least) {
  std::array<weft_completion, depth> room;
  for (const weft_completion& completion : std::span(room).first(queue_.reap(room, at_least)))
    check(completion.status, unused_.emplace_back(reinterpret_cast<Slot*>(completion.tag))->pe);
  busy_ = unused_.size() != depth;
}

void Context::drain_queue() {
  const std::scoped_lock lock(mutex_);
  reap(depth);
}

bool Context::advance() {
  if (!busy_) return false;
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) reap(0);
  return busy_;
}

void Context::put(void* dest, const void* source, std::size_t size, int pe, Until until) {
  if (size == 0) return check_pe(pe);
  const std::scoped_lock lock(mutex_);
  const auto [region, offset] = reach(dest, size, pe);
  Slot& slot = take_slot(pe);
  void* const buffer = stage(slot, source, size, until);
  if (until != Until::done)
    return start({.kind = WEFT_OP_PUT, .region = region, .offset = offset, .buffer = buffer, .size = size},
                 slot);
  unused_.push_back(&slot);
  check(queue_.transfer(region, offset, buffer, size, WEFT_OP_PUT), pe);
}

void Context::get(void* dest, const void* source, std::size_t size, int pe, Until until) {
  check_pe(pe);
  if (size == 0) return;
  if (is_constant(source, size)) return static_cast<void>(std::memcpy(dest, source, size));
  const std::scoped_lock lock(mutex_);
  const auto [region, offset] = reach(source, size, pe);
  if (until == Until::done) return check(queue_.transfer(region, offset, dest, size, WEFT_OP_GET), pe);
  start({.kind = WEFT_OP_GET, .region = region, .offset = offset, .buffer = dest, .size = size},
        take_slot(pe));
}

void Context::put_with_signal(void* dest, const void* source, std::size_t size, const Signal& signal, int pe,
                              Until until) {
  if (size == 0) return atomic(signal.address, signal.update, nullptr, pe, Until::started);
  const std::scoped_lock lock(mutex_);
  const Target data = reach(dest, size, pe);
  const Target flag = reach_word(signal.address, signal.update, pe);
  Slot& slot = take_slot(pe);
  void* const buffer = stage(slot, source, size, until);

  if (data.region == flag.region) {
    if (!slot.chain) slot.chain = std::make_unique<program::Chain>();
    program::Chain& chain = *slot.chain;
    chain.clear();
    chain.add({.kind = WEFT_STEP_PUT, .a = {0, data.offset}, .buffer = buffer, .size = size});
    chain.add({.kind = WEFT_STEP_ATOMIC,
               .op = signal.update.op,
               .a = {0, flag.offset},
               .b = {0, signal.update.operand},
               .type = signal.update.type});
    start({.kind = WEFT_OP_CHAIN, .region = data.region, .chain = &chain}, slot);
  } else {
    // A chain stays within one region.
    start({.kind = WEFT_OP_PUT, .region = data.region, .offset = data.offset, .buffer = buffer, .size = size},
          slot);
    weft_op update = op_of(signal.update, flag.region, flag.offset);
    update.flags = WEFT_FENCED;
    start(update, take_slot(pe));
    // Only a later call could let the signal through the fence, and its PE may be waiting.
    if (until == Until::buffer_free) until = Until::done;
  }
  if (until == Until::done) reap(depth);
}

void Context::atomic(const void* word, const Atomic& atomic, void* result, int pe, Until until) {
  const std::size_t width = program::width_of(atomic.type);
  if (atomic.op == WEFT_ATOMIC_LOAD && is_constant(word, width)) return get(result, word, width, pe, until);
  const std::scoped_lock lock(mutex_);
  const auto [region, offset] = reach_word(word, atomic, pe);
  weft_op op = op_of(atomic, region, offset);
  op.buffer = result;
  op.size = result != nullptr ? width : 0;
  until == Until::done ? check(queue_.execute(op), pe) : start(op, take_slot(pe));
}

void Context::transfer(weft_op_kind kind, const void* symmetric, const weft_layout& there, const void* buffer,
                       const weft_layout& here, int pe) {
  check_pe(pe);
  auto* const bytes = static_cast<std::byte*>(const_cast<void*>(buffer));
  if (kind == WEFT_OP_GET && is_constant(symmetric, there.shape.extent)) {
    return program::copy({bytes, here.shape},
                         {static_cast<std::byte*>(const_cast<void*>(symmetric)), there.shape},
                         here.shape.size);
  }
  const std::scoped_lock lock(mutex_);
  const auto [region, offset] = reach(symmetric, there.shape.extent, pe);
  check(queue_.execute({.kind = kind,
                        .region = region,
                        .offset = offset,
                        .buffer = bytes,
                        .size = here.shape.extent,
                        .region_layout = &there,
                        .buffer_layout = &here}),
        pe);
}

std::byte* Context::map(const void* address, int pe) {
  const std::scoped_lock lock(mutex_);
  reach(address, 1, pe);
  return directory.in_place(address, 1, pe);
}

}  // namespace weft::shmem
