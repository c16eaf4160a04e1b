// Requests written by hand, as a client that checks nothing could send them.
#pragma once

#include <vector>

#include "transports/program/shape.hpp"
#include "transports/program/step.hpp"
#include "transports/program/wire.hpp"

namespace weft::test {

namespace wire = program::wire;

class RawRequest {
 public:
  static constexpr std::uint32_t region = 1;
  static constexpr std::byte filler{0xab};

  RawRequest() { append(wire::Header{wire::version, 0, 0, 0}); }

  RawRequest& contiguous(bool write, std::uint64_t offset, std::uint16_t length) {
    return record(wire::Kind::contiguous, write, offset, length).payload(write ? length : 0);
  }

  RawRequest& strided(bool write, std::uint64_t offset, std::uint16_t length, std::uint64_t block,
                      program::Dimension dimension) {
    record(wire::Kind::strided, write, offset, length).append(wire::Strided{block, 0, 1}).append(dimension);
    return payload(write ? length : 0);
  }

  RawRequest& piece(bool write, std::uint64_t offset, std::uint16_t length, program::Piece piece) {
    record(wire::Kind::pieces, write, offset, length).append(std::uint16_t{1}).append(piece);
    return payload(write ? length : 0);
  }

  RawRequest& atomic(std::uint64_t offset, weft_atomic op) {
    return record(wire::Kind::atomic, false, offset, 0).append(wire::Atomic{1, 0, op, WEFT_U64});
  }

  RawRequest& put_once(std::uint64_t offset, std::uint16_t length, const wire::Once& once) {
    return record(wire::Kind::contiguous, wire::Record::write | wire::Record::once, offset, length)
        .append(once)
        .payload(length);
  }

  RawRequest& atomic_once(std::uint64_t offset, weft_atomic op, const wire::Once& once) {
    return record(wire::Kind::atomic, wire::Record::once, offset, 0)
        .append(once)
        .append(wire::Atomic{1, 0, op, WEFT_U64});
  }

  /// With four values, all zero, and an image that only comes back.
  RawRequest& chain(const std::vector<program::Step>& steps, std::uint16_t image_size = 0) {
    record(wire::Kind::chain, false, 0, 0);
    append(wire::Chain{static_cast<std::uint16_t>(steps.size()), values, 0, 0, image_size});
    for (const program::Step& step : steps) append(step);
    for (int value = 0; value < values; ++value) append(std::uint64_t{0});
    return *this;
  }

  std::vector<std::byte> bytes(std::uint64_t session = 0) const {
    std::vector<std::byte> bytes = bytes_;
    const wire::Header header{wire::version, count_, 0, session};
    std::memcpy(bytes.data(), &header, sizeof header);
    return bytes;
  }

 private:
  static constexpr std::uint16_t values = 4;

  template <class T>
  RawRequest& append(const T& item) {
    const auto raw = std::as_bytes(std::span(&item, 1));
    bytes_.insert(bytes_.end(), raw.begin(), raw.end());
    return *this;
  }

  RawRequest& record(wire::Kind kind, std::uint8_t flags, std::uint64_t offset, std::uint16_t length) {
    ++count_;
    return append(wire::Record{kind, flags, length, region, offset});
  }

  RawRequest& payload(std::size_t size) {
    bytes_.insert(bytes_.end(), size, filler);
    return *this;
  }

  std::vector<std::byte> bytes_;
  std::uint16_t count_ = 0;
};

/// The first record's answer.
inline wire::Answer first_answer(std::span<const std::byte> reply) {
  wire::Reader reader(reply.subspan(sizeof(wire::Header)));
  wire::Answer answer{UINT16_MAX, 0};
  reader.read(&answer);
  return answer;
}

}  // namespace weft::test
