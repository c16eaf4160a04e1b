#include "tests/conformance/model.hpp"

#include <set>

namespace weft::test::model {
namespace {

template <class T, class Bits>
Bits combine(weft_atomic op, Bits word, Bits operand, Bits expected) {
  const T left = std::bit_cast<T>(word);
  const T right = std::bit_cast<T>(operand);
  switch (op) {
    case WEFT_ATOMIC_LOAD: return word;
    case WEFT_ATOMIC_EXCHANGE: return operand;
    case WEFT_ATOMIC_COMPARE_SWAP: return word == expected ? operand : word;
    case WEFT_ATOMIC_ADD:
      if constexpr (std::floating_point<T>) return std::bit_cast<Bits>(left + right);
      return word + operand;
    case WEFT_ATOMIC_AND: return word & operand;
    case WEFT_ATOMIC_OR: return word | operand;
    case WEFT_ATOMIC_XOR: return word ^ operand;
    case WEFT_ATOMIC_MIN: return right < left ? operand : word;
    case WEFT_ATOMIC_MAX: return right > left ? operand : word;
  }
  throw std::logic_error("no such atomic");
}

std::uint64_t compute(std::uint32_t op, std::uint64_t a, std::uint64_t b) {
  switch (op) {
    case WEFT_ADD: return a + b;
    case WEFT_SUBTRACT: return a - b;
    case WEFT_MULTIPLY: return a * b;
    case WEFT_AND: return a & b;
    case WEFT_OR: return a | b;
    case WEFT_XOR: return a ^ b;
    case WEFT_SHIFT_LEFT: return b < 64 ? a << b : 0;
    case WEFT_SHIFT_RIGHT: return b < 64 ? a >> b : 0;
    default: throw std::logic_error("no such arithmetic");
  }
}

bool compare(std::uint32_t op, std::uint64_t a, std::uint64_t b) {
  switch (op) {
    case WEFT_EQUAL: return a == b;
    case WEFT_NOT_EQUAL: return a != b;
    case WEFT_LESS: return a < b;
    case WEFT_LESS_EQUAL: return a <= b;
    case WEFT_GREATER: return a > b;
    case WEFT_GREATER_EQUAL: return a >= b;
    default: throw std::logic_error("no such comparison");
  }
}

bool has_break(const std::vector<Step>& steps) {
  return std::any_of(steps.begin(), steps.end(), [](const Step& step) {
    return step.raw.kind == WEFT_STEP_BREAK_IF || (step.raw.kind == WEFT_STEP_WHEN && has_break(step.body));
  });
}

class Interpreter {
 public:
  enum class Flow { next, leave_repeat, leave_chain };

  explicit Interpreter(Run& run) : run_(run) {}

  Flow block(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      if (const Flow flow = one(step); flow != Flow::next) return flow;
    }
    return Flow::next;
  }

 private:
  std::uint64_t value(weft_operand operand) { return run_.values[operand.value] + operand.constant; }

  Flow fail(unsigned number, std::vector<Errc> errors) {
    run_.errors = std::move(errors);
    run_.failed_step = number;
    return Flow::leave_chain;
  }

  Flow one(const Step& step) {
    const weft_step& raw = step.raw;
    const std::uint64_t a = value(raw.a);
    const std::uint64_t b = value(raw.b);
    switch (raw.kind) {
      case WEFT_STEP_COMPUTE: run_.values[step.result] = compute(raw.op, a, b); return Flow::next;
      case WEFT_STEP_ASSIGN:
        run_.values[raw.a.value] = b;
        loaded_.erase(raw.a.value);
        return Flow::next;
      case WEFT_STEP_REQUIRE:
        return compare(raw.op, a, b) ? Flow::next : fail(step.number, {Errc::condition_failed});
      case WEFT_STEP_STOP_IF: return compare(raw.op, a, b) ? Flow::leave_chain : Flow::next;
      case WEFT_STEP_BREAK_IF: return compare(raw.op, a, b) ? Flow::leave_repeat : Flow::next;
      case WEFT_STEP_WHEN: return compare(raw.op, a, b) ? block(step.body) : Flow::next;
      case WEFT_STEP_REPEAT: return repeat(step);
      case WEFT_STEP_PERSIST: return persist(step, a, b);
      default: return access(step, a, b);
    }
  }

  Flow repeat(const Step& step) {
    for (std::uint64_t turn = 0; turn < step.raw.size; ++turn) {
      const Flow flow = block(step.body);
      if (flow != Flow::next) return flow == Flow::leave_repeat ? Flow::next : flow;
    }
    return has_break(step.body) ? fail(step.end_number, {Errc::repeat_exhausted}) : Flow::next;
  }

  std::vector<Errc> faults(const weft_step& raw, std::uint64_t offset, std::uint64_t size) const {
    const bool is_atomic = raw.kind == WEFT_STEP_ATOMIC;
    const bool writes = raw.kind == WEFT_STEP_PUT || raw.kind == WEFT_STEP_STORE ||
                        raw.kind == WEFT_STEP_PERSIST || (is_atomic && raw.op != WEFT_ATOMIC_LOAD);
    if (is_atomic && run_.block) return {Errc::unsupported};
    std::vector<Errc> errors;
    if (writes && run_.read_only) errors.push_back(Errc::read_only);
    if (is_atomic && offset % size != 0) errors.push_back(Errc::misaligned);
    if (offset > run_.memory.size() || size > run_.memory.size() - offset) {
      // The contract leaves open which of the two an argument or a computed offset gives.
      if (raw.a.value != 0) errors.push_back(Errc::bad_pointer);
      if (!loaded_.contains(raw.a.value)) errors.push_back(Errc::out_of_range);
    }
    return errors;
  }

  Flow persist(const Step& step, std::uint64_t offset, std::uint64_t size) {
    const auto errors =
        run_.persistent || run_.block ? faults(step.raw, offset, size) : std::vector{Errc::unsupported};
    return errors.empty() ? Flow::next : fail(step.number, errors);
  }

  Flow access(const Step& step, std::uint64_t offset, std::uint64_t operand) {
    const weft_step& raw = step.raw;
    const std::uint64_t size = raw.kind == WEFT_STEP_ATOMIC ? width_of(raw.type) : raw.size;
    if (auto errors = faults(raw, offset, size); !errors.empty()) return fail(step.number, errors);

    const std::span<std::byte> range = run_.memory.subspan(offset, size);
    if (raw.kind == WEFT_STEP_GET) {
      copy({static_cast<std::byte*>(raw.buffer), size}, range);
    } else if (raw.kind == WEFT_STEP_PUT) {
      copy(range, {static_cast<std::byte*>(raw.buffer), size});
    } else if (raw.kind == WEFT_STEP_STORE) {
      copy(range, bytes_of(operand).first(size));
    } else {
      std::uint64_t word = 0;
      copy(bytes_of(word), range);
      if (raw.kind == WEFT_STEP_ATOMIC) {
        std::uint64_t next = atomic(static_cast<weft_atomic>(raw.op), raw.type, word, operand, value(raw.c));
        copy(range, bytes_of(next).first(size));
      }
      run_.values[step.result] = word;
      loaded_.insert(step.result);
    }
    return Flow::next;
  }

  Run& run_;
  std::set<weft_value> loaded_;
};

}  // namespace

Blocks strided(std::uint64_t block_size, const std::vector<Dimension>& dimensions) {
  Blocks blocks{{0, block_size}};
  for (const Dimension& dimension : dimensions) {
    const Blocks inner = std::exchange(blocks, {});
    for (std::uint64_t index = 0; index < dimension.count; ++index) {
      for (const Piece& block : inner)
        blocks.push_back({block.offset + index * dimension.stride, block.size});
    }
  }
  return blocks;
}

std::uint64_t size_of(const Blocks& blocks) {
  std::uint64_t size = 0;
  for (const Piece& block : blocks) size += block.size;
  return size;
}

std::uint64_t extent_of(const Blocks& blocks) {
  std::uint64_t extent = 0;
  for (const Piece& block : blocks) {
    if (block.size > 0) extent = std::max(extent, block.offset + block.size);
  }
  return extent;
}

Bytes gather(std::span<const std::byte> memory, const Blocks& blocks) {
  Bytes packed(size_of(blocks));
  std::byte* next = packed.data();
  for (const Piece& block : blocks) {
    if (block.size > 0) std::memcpy(next, &memory[block.offset], block.size);
    next += block.size;
  }
  return packed;
}

void scatter(std::span<std::byte> memory, const Blocks& blocks, std::span<const std::byte> packed) {
  const std::byte* next = packed.data();
  for (const Piece& block : blocks) {
    if (block.size > 0) std::memcpy(&memory[block.offset], next, block.size);
    next += block.size;
  }
}

std::uint64_t width_of(weft_type type) {
  return type == WEFT_U64 || type == WEFT_I64 || type == WEFT_F64 ? 8 : 4;
}

std::uint64_t atomic(weft_atomic op, weft_type type, std::uint64_t word, std::uint64_t operand,
                     std::uint64_t expected) {
  const auto low = [](std::uint64_t bits) { return static_cast<std::uint32_t>(bits); };
  switch (type) {
    case WEFT_U64: return combine<std::uint64_t>(op, word, operand, expected);
    case WEFT_I64: return combine<std::int64_t>(op, word, operand, expected);
    case WEFT_F64: return combine<double>(op, word, operand, expected);
    case WEFT_U32: return combine<std::uint32_t>(op, low(word), low(operand), low(expected));
    case WEFT_I32: return combine<std::int32_t>(op, low(word), low(operand), low(expected));
    case WEFT_F32: return combine<float>(op, low(word), low(operand), low(expected));
  }
  throw std::logic_error("no such type");
}

void execute(const std::vector<Step>& steps, Run& run) { Interpreter(run).block(steps); }

}  // namespace weft::test::model
