#include "transports/program/serve.hpp"

#include <algorithm>

namespace weft::program {
namespace {

constexpr Status malformed = WEFT_ERROR_MALFORMED;

template <class T>
bool any_empty(std::span<T> items, std::uint64_t T::*size) noexcept {
  return std::any_of(items.begin(), items.end(), [=](const T& item) { return item.*size == 0; });
}

}  // namespace

std::size_t Workbench::serve(std::span<const std::byte> request, const Holdings& holdings,
                             std::span<std::byte> reply) noexcept {
  in_ = wire::Reader(request);
  out_ = wire::Writer(reply);
  fuel_ = WEFT_MAX_CHAIN_COST;

  wire::Header header{};
  in_.read(&header);
  out_.take(sizeof header);
  const std::uint16_t records = header.version == wire::version ? header.count : 0;
  header.version = wire::version;

  auto held = holdings.end();
  for (header.count = 0; header.count < records;) {
    std::byte* const place = out_.take(sizeof(wire::Answer));
    if (place == nullptr) break;
    wire::Answer answer{malformed, wire::Answer::did_not_run};
    if (wire::Record record{}; in_.read(&record)) {
      if (held == holdings.end() || held->first != record.region) held = holdings.find(record.region);
      const Status status =
          admit_record(record, held == holdings.end() ? nullptr : &held->second, place, answer);
      answer.status = static_cast<std::uint16_t>(status);
    }
    std::memcpy(place, &answer, sizeof answer);
    ++header.count;
    if (answer.status == malformed) break;
  }
  std::memcpy(reply.data(), &header, sizeof header);
  if (primary_ != nullptr) clearance_ = std::exchange(primary_, nullptr)->commit();
  return out_.used();
}

Status Workbench::admit_record(const wire::Record& record, const Memory* memory, std::byte* place,
                               wire::Answer& answer) noexcept {
  refusal_ = WEFT_ERROR_LEASE_ENDED;
  if (Primary* const primary = memory != nullptr ? memory->primary : nullptr) [[unlikely]] {
    if (primary_ != nullptr && primary_ != primary) return malformed;
    if (primary->is_serving()) {
      primary_ = primary;
    } else {
      refusal_ = WEFT_ERROR_STALE_EPOCH;
      memory = nullptr;
    }
  }
  return (record.flags & wire::Record::once) != 0 ? serve_once(record, memory, place, answer)
                                                  : serve_record(record, memory, answer);
}

// `place` is the answer's own in the reply, and what it adds follows that.
Status Workbench::serve_once(const wire::Record& record, const Memory* memory, std::byte* place,
                             wire::Answer& answer) noexcept {
  wire::Once once{};
  const bool is_put = record.kind == wire::Kind::contiguous && (record.flags & wire::Record::write) != 0;
  if (!in_.read(&once) || (!is_put && record.kind != wire::Kind::atomic && record.kind != wire::Kind::chain))
    return malformed;
  if (memory == nullptr || memory->primary == nullptr) return serve_record(record, memory, answer);

  const Range known = primary_->recall(once);
  if (known.empty() && primary_->can_remember()) {
    const std::size_t before = out_.used();
    const Status status = serve_record(record, memory, answer);
    answer.status = static_cast<std::uint16_t>(status);
    std::memcpy(place, &answer, sizeof answer);
    primary_->remember(once, {place, sizeof answer + out_.used() - before});
    return status;
  }
  refusal_ = WEFT_ERROR_BUSY;
  const Status status = serve_record(record, nullptr, answer);
  if (status == malformed || known.empty()) return status;
  if (!out_.write(known.data() + sizeof answer, known.size() - sizeof answer)) return malformed;
  std::memcpy(&answer, known.data(), sizeof answer);
  return static_cast<Status>(answer.status);
}

Status Workbench::serve_record(const wire::Record& record, const Memory* memory,
                               wire::Answer& answer) noexcept {
  switch (record.kind) {
    case wire::Kind::contiguous:
    case wire::Kind::strided:
    case wire::Kind::pieces: return serve_transfer(record, memory);
    case wire::Kind::atomic: return serve_atomic(record, memory);
    case wire::Kind::chain: return serve_chain(record, memory, answer);
    case wire::Kind::persist: return serve_persist(record, memory);
    case wire::Kind::message: {
      const std::byte* const bytes = in_.take(record.length);
      if (bytes == nullptr) return malformed;
      return memory == nullptr ? refusal_ : deliver(*memory, {bytes, record.length});
    }
  }
  return malformed;
}

Status Workbench::read_shape(const wire::Record& record, Shape& shape, std::uint64_t& position) noexcept {
  if (record.kind == wire::Kind::strided) {
    wire::Strided strided{};
    if (!in_.read(&strided) || strided.dimensions > dimensions_.size()) return malformed;
    const auto dimensions = std::span(dimensions_).first(strided.dimensions);
    if (!in_.read(dimensions.data(), dimensions.size()) || strided.block == 0 ||
        any_empty(dimensions, &Dimension::count)) {
      return malformed;
    }
    if (!Shape::make_strided(strided.block, dimensions, shape)) return WEFT_ERROR_OVERFLOW;
    position = strided.position;
  } else if (record.kind == wire::Kind::pieces) {
    std::uint16_t count = 0;
    if (!in_.read(&count) || count == 0 || count > pieces_.size()) return malformed;
    const auto pieces = std::span(pieces_).first(count);
    if (!in_.read(pieces.data(), pieces.size()) || any_empty(pieces, &Piece::size)) return malformed;
    if (!Shape::make_pieces(pieces, shape)) return WEFT_ERROR_OVERFLOW;
  }
  return position <= shape.size && record.length <= shape.size - position ? WEFT_OK : malformed;
}

Status Workbench::serve_transfer(const wire::Record& record, const Memory* memory) noexcept {
  const Shape packed = Shape::contiguous(record.length);
  Shape shape = packed;
  std::uint64_t position = 0;
  Status status = read_shape(record, shape, position);
  if (status == malformed) return status;

  const bool write = (record.flags & wire::Record::write) != 0;
  std::byte* const bytes = write ? const_cast<std::byte*>(in_.take(record.length)) : out_.take(record.length);
  if (bytes == nullptr) return malformed;
  if (status == WEFT_OK) {
    status = memory == nullptr
                 ? refusal_
                 : transfer(*memory, write, record.offset, shape, position, {bytes, packed}, record.length);
  }
  if (status != WEFT_OK && !write) out_.give_back(record.length);
  return status;
}

Status Workbench::serve_atomic(const wire::Record& record, const Memory* memory) noexcept {
  wire::Atomic given{};
  std::uint64_t previous = 0;
  if (!in_.read(&given) || !is_atomic(given.op, given.type) || out_.left() < sizeof previous)
    return malformed;
  if (memory == nullptr) return refusal_;
  const Status status =
      atomic(*memory, record.offset, given.op, given.type, given.operand, given.expected, previous);
  if (status == WEFT_OK) out_.write(&previous);
  return status;
}

Status Workbench::serve_persist(const wire::Record& record, const Memory* memory) noexcept {
  std::uint64_t size = 0;
  if (!in_.read(&size)) return malformed;
  if (memory == nullptr) return refusal_;
  fuel_ -= static_cast<std::int32_t>(persist_cost);
  return fuel_ < 0 ? WEFT_ERROR_LIMIT_EXCEEDED : persist(*memory, record.offset, size);
}

Status Workbench::serve_chain(const wire::Record& record, const Memory* memory,
                              wire::Answer& answer) noexcept {
  wire::Chain chain{};
  if (!in_.read(&chain) || chain.steps > steps_.size() || chain.values > values_.size() ||
      chain.next > chain.steps || chain.image_size > image_.size() || record.length > chain.image_size ||
      chain.back_begin > record.length) {
    return malformed;
  }
  const auto steps = std::span(steps_).first(chain.steps);
  const std::size_t flag_bytes = wire::bytes_for_bits(steps.size());
  const std::size_t back_bytes = chain.image_size - chain.back_begin;
  if (!in_.read(steps.data(), steps.size()) || !in_.read(values_.data(), chain.values) ||
      !in_.read(image_.data(), record.length) || !verify(steps, chain.values, chain.image_size) ||
      out_.left() < flag_bytes + chain.values * sizeof(std::uint64_t) + back_bytes) {
    return malformed;
  }
  if (memory == nullptr) return refusal_;

  // The rest of the image still holds what another client's chain read.
  std::fill(image_.begin() + record.length, image_.begin() + chain.image_size, std::byte{0});
  std::array<std::uint8_t, wire::bytes_for_bits(WEFT_MAX_STEPS)> gets_done{};
  Run state{steps,      values_.data(), reinterpret_cast<std::uintptr_t>(image_.data()),
            chain.next, fuel_,          gets_done.data()};
  const Status status = run(*memory, state);
  fuel_ = state.fuel;

  answer.step = static_cast<std::uint16_t>(state.next);
  out_.write(gets_done.data(), flag_bytes);
  out_.write(values_.data(), chain.values);
  out_.write(image_.data() + chain.back_begin, back_bytes);
  return status;
}

}  // namespace weft::program
