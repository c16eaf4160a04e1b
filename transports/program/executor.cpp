#include "transports/program/executor.hpp"

#include <weft/c/queue.h>

#include <bit>
#include <cstring>
#include <utility>

#include "transports/program/inbox.hpp"

namespace weft::program {
namespace {

// Aligned loads and stores are sequentially consistent, so that a load never overtakes an earlier store.
template <class T>
std::uint64_t load_as(const std::byte* at) noexcept {
  if (reinterpret_cast<std::uintptr_t>(at) % sizeof(T) == 0) [[likely]] {
    return __atomic_load_n(reinterpret_cast<const T*>(at), __ATOMIC_SEQ_CST);
  }
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <class T>
void store_as(std::byte* at, std::uint64_t wide) noexcept {
  const auto value = static_cast<T>(wide);
  if (reinterpret_cast<std::uintptr_t>(at) % sizeof(T) == 0) [[likely]] {
    __atomic_store_n(reinterpret_cast<T*>(at), value, __ATOMIC_SEQ_CST);
  } else {
    std::memcpy(at, &value, sizeof value);
  }
}

std::uint64_t load(const std::byte* at, unsigned width) noexcept {
  switch (width) {
    case 8: return load_as<std::uint64_t>(at);
    case 4: return load_as<std::uint32_t>(at);
    case 2: return load_as<std::uint16_t>(at);
    default: return load_as<std::uint8_t>(at);
  }
}

void store(std::byte* at, unsigned width, std::uint64_t value) noexcept {
  switch (width) {
    case 8: return store_as<std::uint64_t>(at, value);
    case 4: return store_as<std::uint32_t>(at, value);
    case 2: return store_as<std::uint16_t>(at, value);
    default: return store_as<std::uint8_t>(at, value);
  }
}

std::uint64_t compute(std::uint64_t left, unsigned op, std::uint64_t right) noexcept {
  switch (op) {
    case WEFT_ADD: return left + right;
    case WEFT_SUBTRACT: return left - right;
    case WEFT_MULTIPLY: return left * right;
    case WEFT_AND: return left & right;
    case WEFT_OR: return left | right;
    case WEFT_XOR: return left ^ right;
    case WEFT_SHIFT_LEFT: return right < 64 ? left << right : 0;
    default: return right < 64 ? left >> right : 0;
  }
}

void move_bytes(std::byte* region, bool write, std::byte* buffer, std::uint64_t size) noexcept {
  if (size == 0) return;
  WEFT_ORDER(__ATOMIC_RELEASE);
  std::byte* const to = write ? region : buffer;
  const std::byte* const from = write ? buffer : region;
  size == 8 ? std::memmove(to, from, 8) : std::memmove(to, from, size);
  WEFT_ORDER(__ATOMIC_ACQUIRE);
}

// Runs the walks that come next, and returns the first step that is anything else, is not aligned or would
// fail. Following pointers is what chains are for, so it skips the jump table and keeps each in a register.
[[gnu::always_inline]] inline const Step* follow_pointers(const Memory& region, const Step* step,
                                                          const Step* last, std::uint64_t* values) noexcept {
  const std::uint64_t words = region.bounds.size / 8;
  while (step != last && step->code == Code::load && step->op != 0) {
    const Step* const end = step + step->op;
    std::uint64_t* result = values + step->result;
    std::uint64_t value = values[step->value_a];
    do {
      const std::uint64_t offset = value + step->a;
      // Rotating makes an offset that is not aligned too large.
      if (std::rotr(offset, 3) >= words) [[unlikely]]
        return step;
      value = __atomic_load_n(reinterpret_cast<const std::uint64_t*>(region.base + offset), __ATOMIC_SEQ_CST);
      *result++ = value;
    } while (++step != end);
  }
  return step;
}

bool verify_step(const Step& step, std::size_t index, std::size_t count, std::size_t values,
                 std::size_t buffer_bytes) noexcept {
  switch (step.code) {
    case Code::get:
    case Code::put:
      return (step.flags & Step::bulk) != 0 || (step.c <= buffer_bytes && step.b <= buffer_bytes - step.c);
    case Code::load:
      return is_width(step.type) && step.op <= count - index && std::size_t{step.op} + step.result <= values;
    case Code::store: return is_width(step.type);
    case Code::atomic: return is_atomic(step.op, step.type);
    case Code::compute: return is_arithmetic(step.op);
    case Code::require: return is_compare(step.op);
    case Code::jump_if:
    case Code::skip_unless: return is_compare(step.op) && step.c > index && step.c <= count;
    case Code::again: return step.c <= index;
    case Code::nothing:
    case Code::persist: return true;
  }
  return false;
}

// A write that covers part of a line would otherwise publish a stale copy of the rest.
void before_access(const Coherence& coherence, Range range, bool write) noexcept {
  if (!write || range.empty()) return coherence.refresh(range);
  coherence.refresh(range.first(1));
  coherence.refresh(range.last(1));
}

template <class Visit>
void for_each_block(const Place& place, std::uint64_t length, Visit visit) noexcept {
  if (length == 0) return;
  for (Cursor cursor(place.shape, place.position);;) {
    const std::uint64_t size = std::min(cursor.run(), length);
    visit(Range(place.base + cursor.offset(), size));
    if ((length -= size) == 0) return;
    cursor.skip_bytes(size);
  }
}

[[gnu::noinline]] void transfer_between_hosts(const Coherence& coherence, bool write, const Place& region,
                                              const Place& buffer, std::uint64_t length) noexcept {
  for_each_block(region, length, [&](Range block) { before_access(coherence, block, write); });
  copy(write ? region : buffer, write ? buffer : region, length);
  if (write) for_each_block(region, length, [&](Range block) { coherence.publish(block); });
}

// Runs one step's access to a range, with what memory that is not coherent needs around it.
template <bool Coherent, class Access>
[[gnu::always_inline]] inline void touch(const Memory& memory, Range range, bool write,
                                         Access access) noexcept {
  if constexpr (!Coherent) before_access(*memory.coherence, range, write);
  access();
  if (!Coherent && write) memory.coherence->publish(range);
}

}  // namespace

Status transfer(const Memory& memory, bool write, std::uint64_t offset, const Shape& shape,
                std::uint64_t position, const Place& buffer, std::uint64_t length) noexcept {
  if (const Status status = memory.bounds.check(offset, shape.extent, write)) return status;
  const Place region{memory.base + offset, shape, position};
  if (memory.coherence != nullptr) [[unlikely]] {
    transfer_between_hosts(*memory.coherence, write, region, buffer, length);
    return WEFT_OK;
  }
  WEFT_ORDER(__ATOMIC_RELEASE);
  copy(write ? region : buffer, write ? buffer : region, length);
  WEFT_ORDER(__ATOMIC_ACQUIRE);
  return WEFT_OK;
}

Status atomic(const Memory& memory, std::uint64_t offset, unsigned op, unsigned type, std::uint64_t operand,
              std::uint64_t expected, std::uint64_t& previous) noexcept {
  if (const Status status = memory.bounds.check_atomic(offset, op, type)) return status;
  if (memory.coherence != nullptr) [[unlikely]]
    return memory.coherence->atomic({offset, operand, expected, op, type}, previous);
  previous = apply_atomic(memory.base + offset, op, type, operand, expected);
  return WEFT_OK;
}

Status persist(const Memory& memory, std::uint64_t offset, std::uint64_t size) noexcept {
  if (const Status status = memory.bounds.check_persist(offset, size)) return status;
  return size == 0 ? WEFT_OK : memory.persistence->persist({memory.base + offset, size});
}

Status deliver(const Memory& memory, std::span<const std::byte> message) noexcept {
  return memory.inbox == nullptr ? WEFT_ERROR_UNSUPPORTED : memory.inbox->push(message);
}

bool verify(std::span<const Step> steps, std::size_t values, std::size_t buffer_bytes) noexcept {
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    if (std::max({step.result, step.value_a, step.value_b, step.value_c}) >= values ||
        !verify_step(step, index, steps.size(), values, buffer_bytes)) {
      return false;
    }
  }
  return true;
}

namespace {

enum class Medium { coherent, not_coherent, block };

template <Medium On>
Status run_steps(const Memory& memory, Run& run) noexcept {
  constexpr bool coherent = On == Medium::coherent;
  constexpr bool away = On == Medium::block;
  // Copies that no store to the region or to a value can alias stay in registers.
  const Memory region{memory.base, memory.bounds};
  const Step* const first = run.steps.data();
  const Step* const last = first + run.steps.size();
  std::uint64_t* const values = run.values;
  std::int32_t fuel = run.fuel;
  const Step* step = first + run.next;

  const auto stop = [&](Status status) {
    if (status == WEFT_ERROR_OUT_OF_RANGE && (step->flags & Step::loaded_offset) != 0) {
      status = WEFT_ERROR_BAD_POINTER;
    }
    run.next = static_cast<std::uint32_t>(step - first);
    run.fuel = fuel;
    return status;
  };

  while (step != last) {
    if constexpr (coherent) {
      const Step* const walked = std::exchange(step, follow_pointers(region, step, last, values));
      fuel -= static_cast<std::int32_t>(step - walked);
      if (step == last) break;
    }
    if (--fuel < 0) return stop(WEFT_ERROR_LIMIT_EXCEEDED);
    const std::uint64_t a = values[step->value_a] + step->a;
    const std::uint64_t b = values[step->value_b] + step->b;
    const Step* next = step + 1;
    switch (step->code) {
      case Code::get:
      case Code::put: {
        const bool write = step->code == Code::put;
        if (const Status status = region.bounds.check(a, step->b, write)) return stop(status);
        if (away || (step->flags & Step::bulk) != 0) return stop(WEFT_OK);
        fuel -= static_cast<std::int32_t>(step->cost()) - 1;
        touch<coherent>(memory, {region.base + a, step->b}, write, [&] {
          move_bytes(region.base + a, write, reinterpret_cast<std::byte*>(run.buffers + step->c), step->b);
        });
        if (!write && run.gets_done != nullptr) {
          run.gets_done[(step - first) / 8] |= static_cast<std::uint8_t>(1U << (step - first) % 8);
        }
        break;
      }
      case Code::load:
        if (const Status status = region.bounds.check(a, step->type, false); status != WEFT_OK || away)
          return stop(status);
        touch<coherent>(memory, {region.base + a, step->type}, false,
                        [&] { values[step->result] = load(region.base + a, step->type); });
        break;
      case Code::store:
        if (const Status status = region.bounds.check(a, step->type, true); status != WEFT_OK || away)
          return stop(status);
        touch<coherent>(memory, {region.base + a, step->type}, true,
                        [&] { store(region.base + a, step->type, b); });
        break;
      case Code::atomic: {
        if (const Status status = region.bounds.check_atomic(a, step->op, step->type)) return stop(status);
        const std::uint64_t c = values[step->value_c] + step->c;
        if constexpr (coherent) {
          values[step->result] = apply_atomic(region.base + a, step->op, step->type, b, c);
        } else if (const Status status =
                       memory.coherence->atomic({a, b, c, step->op, step->type}, values[step->result])) {
          return stop(status);
        }
        break;
      }
      case Code::persist:
        if (away) return stop(region.bounds.check_persist(a, b));
        fuel -= static_cast<std::int32_t>(persist_cost) - 1;
        if (const Status status = persist(memory, a, b)) return stop(status);
        break;
      case Code::compute: values[step->result] = compute(a, step->op, b); break;
      case Code::require:
        if (!holds(a, step->op, b)) return stop(WEFT_ERROR_CONDITION_FAILED);
        break;
      case Code::jump_if:
      case Code::skip_unless:
        if (holds(a, step->op, b) == (step->code == Code::jump_if)) next = first + step->c;
        break;
      case Code::again:
        if (--values[step->result] != 0) {
          next = first + step->c;
        } else if ((step->flags & Step::must_break) != 0) {
          return stop(WEFT_ERROR_REPEAT_EXHAUSTED);
        }
        break;
      case Code::nothing: break;
    }
    step = next;
  }
  return stop(WEFT_OK);
}

}  // namespace

Status run(const Memory& memory, Run& run) noexcept {
  if (!memory.bounds.block && memory.coherence == nullptr) [[likely]]
    return run_steps<Medium::coherent>(memory, run);
  return memory.bounds.block ? run_steps<Medium::block>(memory, run)
                             : run_steps<Medium::not_coherent>(memory, run);
}

}  // namespace weft::program
