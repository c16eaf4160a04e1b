#include "transports/program/batch.hpp"

#include <algorithm>

namespace weft::program {
namespace {

std::size_t request_bytes_of(Chain& chain) noexcept {
  return sizeof(wire::Chain) + chain.steps().size_bytes() + chain.values().size_bytes();
}

std::size_t reply_bytes_of(Chain& chain) noexcept {
  return wire::bytes_for_bits(chain.steps().size()) + chain.values().size_bytes();
}

// As much as still lets the chain fit an empty request.
const Image& image_of(Chain& chain) noexcept {
  constexpr std::size_t room = wire::frame_bytes - sizeof(wire::Header);
  return chain.image(room - sizeof(wire::Record) - sizeof(wire::Once) - request_bytes_of(chain),
                     room - sizeof(wire::Answer) - reply_bytes_of(chain));
}

std::size_t once_bytes_of(const Task& task) noexcept { return task.once.queue != 0 ? sizeof task.once : 0; }

std::byte* buffer_of(const Step& step) noexcept { return reinterpret_cast<std::byte*>(step.c); }

// The server has found that the step it stopped at is in bounds, and the client moves its bytes.
bool begin_bulk_step(Task& task, Chain& chain) noexcept {
  const Step& step = chain.steps()[task.step];
  if (!step.has_buffer()) return false;
  task.bulk = task.waiting = true;
  task.write = step.code == Code::put;
  task.offset = chain.values()[step.value_a] + step.a;
  task.buffer = buffer_of(step);
  task.size = step.b;
  task.issued = 0;
  return true;
}

bool settle_chain(Task& task, const wire::Answer& answer, wire::Reader& reply) noexcept {
  Chain& chain = chain_of(task.op);
  if (answer.step == wire::Answer::did_not_run) return answer.status != WEFT_OK;

  const Image& image = image_of(chain);
  const std::span steps = chain.steps();
  const std::byte* const gets_done = reply.take(wire::bytes_for_bits(steps.size()));
  if (answer.step > steps.size() || gets_done == nullptr ||
      !reply.read(chain.values().data(), chain.values().size())) {
    return false;
  }
  const std::byte* const back = reply.take(image.size - image.back_begin);
  if (back == nullptr) return false;
  for (std::size_t index = 0; index < steps.size() && image.size != image.back_begin; ++index) {
    const Step& step = steps[index];
    if (step.code == Code::get && step.b != 0 && image.at[index] != Image::left_behind &&
        (std::to_integer<unsigned>(gets_done[index / 8]) >> index % 8 & 1) != 0) {
      std::memcpy(buffer_of(step), back + (image.at[index] - image.back_begin), step.b);
    }
  }
  task.step = answer.step;
  ++task.once.round;
  return answer.status != WEFT_OK || answer.step == steps.size() || begin_bulk_step(task, chain);
}

bool settle_part(const Batch::Part& part, wire::Reader& reply) noexcept {
  Task& task = *part.task;
  wire::Answer answer{};
  if (!reply.read(&answer)) return false;
  if (answer.status != WEFT_OK) task.fail(static_cast<Status>(answer.status));
  if (task.op.kind == WEFT_OP_CHAIN && !task.bulk) return settle_chain(task, answer, reply);
  if (answer.status != WEFT_OK) return true;

  if (task.op.kind == WEFT_OP_ATOMIC) {
    std::uint64_t previous = 0;
    if (!reply.read(&previous)) return false;
    if (task.buffer != nullptr) std::memcpy(task.buffer, &previous, width_of(task.op.type));
  } else if (task.write) {
    task.touched = true;
  } else if (task.is_transfer()) {
    auto* const bytes = const_cast<std::byte*>(reply.take(part.length));
    if (bytes == nullptr) return false;
    copy({task.buffer, task.buffer_shape(), part.position}, {bytes, Shape::contiguous(part.length)},
         part.length);
  }
  return true;
}

}  // namespace

void Batch::open(std::span<std::byte> frame, std::uint64_t session, std::uint32_t slot) noexcept {
  frame_ = frame.data();
  header_ = {wire::version, 0, slot, session};
  out_ = wire::Writer(frame);
  out_.take(sizeof header_);
  reply_left_ = wire::frame_bytes - sizeof header_;
  fuel_left_ = WEFT_MAX_CHAIN_COST;
}

std::size_t Batch::close() noexcept {
  std::memcpy(frame_, &header_, sizeof header_);
  return out_.used();
}

bool Batch::reserve(std::size_t request_bytes, std::size_t reply_bytes) noexcept {
  reply_bytes += sizeof(wire::Answer);
  if (sizeof(wire::Record) + request_bytes > out_.left() || reply_bytes > reply_left_) return false;
  reply_left_ -= reply_bytes;
  return true;
}

// How many of a transfer's bytes fit, in a record that needs `overhead` bytes to say where they lie.
std::size_t Batch::room_for_bytes(const Task& task, std::size_t overhead) const noexcept {
  overhead += sizeof(wire::Record);
  if (overhead > out_.left() || sizeof(wire::Answer) > reply_left_) return 0;
  return task.write ? out_.left() - overhead : reply_left_ - sizeof(wire::Answer);
}

bool Batch::add(Task& task, std::uint32_t region) noexcept {
  if (header_.count == max_parts) return false;
  wire::Record record{wire::Kind::contiguous,
                      task.write ? std::uint8_t{wire::Record::write} : std::uint8_t{0}, 0, region,
                      task.offset};
  if (task.is_transfer()) return add_transfer(task, record);

  if (task.op.kind == WEFT_OP_CHAIN) {
    if (!add_chain(task, record)) return false;
  } else if (task.op.kind == WEFT_OP_ATOMIC) {
    const wire::Atomic given{task.op.operand, task.op.expected, task.op.atomic, task.op.type};
    if (!reserve(once_bytes_of(task) + sizeof given, sizeof(std::uint64_t))) return false;
    record.kind = wire::Kind::atomic;
    add_head(task, record);
    out_.write(&given);
  } else if (task.op.kind == WEFT_OP_PERSIST) {
    if (persist_cost > fuel_left_ || !reserve(sizeof task.size, 0)) return false;
    fuel_left_ -= persist_cost;
    record.kind = wire::Kind::persist;
    out_.write(&record);
    out_.write(&task.size);
  } else {
    if (!reserve(task.size, 0)) return false;
    record.kind = wire::Kind::message;
    record.length = static_cast<std::uint16_t>(task.size);
    out_.write(&record);
    out_.write(task.buffer, task.size);
  }
  parts_[header_.count++] = {&task, 0, 0};
  ++task.parts;
  task.waiting = false;
  return true;
}

void Batch::add_head(const Task& task, wire::Record record) noexcept {
  if (task.once.queue != 0) record.flags |= wire::Record::once;
  out_.write(&record);
  if (task.once.queue != 0) out_.write(&task.once);
}

bool Batch::add_transfer(Task& task, wire::Record record) noexcept {
  const Shape shape = task.region_shape();
  if (!shape.pieces.empty()) return add_pieces(task, record);

  const bool strided = !shape.dimensions.empty();
  // A chain's receipt is not for the bytes that it leaves to the client.
  const bool once = !task.bulk && task.once.queue != 0;
  const std::size_t room =
      room_for_bytes(task, strided ? sizeof(wire::Strided) + shape.dimensions.size_bytes()
                           : once  ? sizeof task.once
                                   : 0);
  const std::uint64_t rest = task.size - task.issued;
  // What would fit a request of its own is not cut, so that it is applied whole or not at all.
  if (room == 0 || (rest > room && rest < wire::frame_bytes && header_.count != 0)) return false;

  record.length = static_cast<std::uint16_t>(std::min<std::uint64_t>(rest, room));
  if (strided) {
    record.kind = wire::Kind::strided;
    const wire::Strided where{shape.block, task.issued, shape.dimensions.size()};
    out_.write(&record);
    out_.write(&where);
    out_.write(shape.dimensions.data(), shape.dimensions.size());
  } else {
    record.offset += task.issued;
    if (once) {
      add_head(task, record);
    } else {
      out_.write(&record);
    }
  }
  add_bytes(task, record.length);
  return true;
}

bool Batch::add_pieces(Task& task, wire::Record record) noexcept {
  std::uint16_t count = 0;
  if (room_for_bytes(task, sizeof count + sizeof(Piece)) == 0) return false;
  std::byte* const head = out_.take(sizeof record + sizeof count);

  const Shape shape = task.region_shape();
  Cursor cursor(shape, task.issued);
  std::size_t length = 0;
  for (; task.issued + length < task.size && out_.left() >= sizeof(Piece); ++count) {
    const std::size_t room = task.write ? out_.left() - sizeof(Piece) : reply_left_ - sizeof(wire::Answer);
    if (room <= length) break;
    const Piece piece{cursor.offset(), std::min<std::uint64_t>(cursor.run(), room - length)};
    out_.write(&piece);
    cursor.skip_bytes(piece.size);
    length += piece.size;
  }

  record.kind = wire::Kind::pieces;
  record.length = static_cast<std::uint16_t>(length);
  std::memcpy(head, &record, sizeof record);
  std::memcpy(head + sizeof record, &count, sizeof count);
  add_bytes(task, length);
  return true;
}

void Batch::add_bytes(Task& task, std::size_t length) noexcept {
  if (task.write) {
    copy({out_.take(length), Shape::contiguous(length)}, {task.buffer, task.buffer_shape(), task.issued},
         length);
  }
  reply_left_ -= sizeof(wire::Answer) + (task.write ? 0 : length);
  parts_[header_.count++] = {&task, task.issued, static_cast<std::uint16_t>(length)};
  ++task.parts;
  task.issued += length;
  task.waiting = task.issued < task.size;
}

bool Batch::add_chain(Task& task, wire::Record record) noexcept {
  Chain& chain = chain_of(task.op);
  const Image& image = image_of(chain);
  if (chain.cost() > fuel_left_ || !reserve(once_bytes_of(task) + request_bytes_of(chain) + image.out_end,
                                            reply_bytes_of(chain) + image.size - image.back_begin)) {
    return false;
  }
  fuel_left_ -= chain.cost();

  const std::span steps = chain.steps();
  const wire::Chain head{static_cast<std::uint16_t>(steps.size()),
                         static_cast<std::uint16_t>(chain.values().size()), task.step, image.back_begin,
                         image.size};
  record.kind = wire::Kind::chain;
  record.length = image.out_end;
  add_head(task, record);
  out_.write(&head);
  for (std::size_t index = 0; index < steps.size(); ++index) {
    Step step = steps[index];
    if (step.has_buffer()) {
      step.c = image.at[index];
      if (step.c == Image::left_behind) step.flags |= Step::bulk;
    }
    out_.write(&step);
  }
  out_.write(chain.values().data(), chain.values().size());

  std::byte* const bytes = out_.take(image.out_end);
  // No put fills the part of a shared buffer that only a get covers.
  std::fill(bytes + image.back_begin, bytes + image.out_end, std::byte{0});
  for (std::size_t index = 0; index < steps.size() && image.out_end != 0; ++index) {
    const Step& step = steps[index];
    if (step.code == Code::put && step.b != 0 && image.at[index] != Image::left_behind) {
      std::memcpy(bytes + image.at[index], buffer_of(step), step.b);
    }
  }
  return true;
}

void Batch::lose() noexcept {
  for (const Part& part : parts()) {
    part.task->fail(WEFT_ERROR_LEASE_ENDED);
    part.task->touched |= part.task->may_write();
  }
}

bool Batch::settle(wire::Reader reply) noexcept {
  return std::all_of(parts().begin(), parts().end(),
                     [&](const Part& part) { return settle_part(part, reply); });
}

}  // namespace weft::program
