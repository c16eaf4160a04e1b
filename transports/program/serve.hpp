// Answers a request from a client that is not trusted.
#pragma once

#include <array>
#include <unordered_map>
#include <utility>

#include "transports/program/executor.hpp"
#include "transports/program/primary.hpp"

namespace weft::program {

/// The regions that one client holds, by its handles for them.
using Holdings = std::unordered_map<std::uint32_t, Memory>;

/// The room in which one thread serves requests.
class Workbench {
 public:
  /// Runs the request's records in order, and returns the size of the reply. A malformed record is
  /// answered so, and those after it are neither run nor answered. All of a request's chains together
  /// may cost WEFT_MAX_CHAIN_COST. `request` is at least a header, and `reply` is a whole frame.
  std::size_t serve(std::span<const std::byte> request, const Holdings& holdings,
                    std::span<std::byte> reply) noexcept;
  /// What that reply must wait for.
  Clearance take_clearance() noexcept { return std::exchange(clearance_, {}); }

 private:
  Status admit_record(const wire::Record& record, const Memory* memory, std::byte* place,
                      wire::Answer& answer) noexcept;
  Status serve_once(const wire::Record& record, const Memory* memory, std::byte* place,
                    wire::Answer& answer) noexcept;
  // Each reads what its kind adds to the record, and adds to the answer. `memory` is null if the record
  // is not to be run, and is then answered with `refusal_`.
  Status serve_record(const wire::Record& record, const Memory* memory, wire::Answer& answer) noexcept;
  Status serve_transfer(const wire::Record& record, const Memory* memory) noexcept;
  Status serve_atomic(const wire::Record& record, const Memory* memory) noexcept;
  Status serve_persist(const wire::Record& record, const Memory* memory) noexcept;
  Status serve_chain(const wire::Record& record, const Memory* memory, wire::Answer& answer) noexcept;
  Status read_shape(const wire::Record& record, Shape& shape, std::uint64_t& position) noexcept;

  wire::Reader in_;
  wire::Writer out_;
  std::int32_t fuel_ = 0;
  Status refusal_ = WEFT_OK;
  Primary* primary_ = nullptr;  // that the request has used
  Clearance clearance_;

  // Aligned copies of what a record holds.
  std::array<Dimension, WEFT_MAX_DIMENSIONS> dimensions_{};
  std::array<Piece, wire::frame_bytes / sizeof(Piece)> pieces_{};
  std::array<Step, WEFT_MAX_STEPS> steps_{};
  std::array<std::uint64_t, WEFT_MAX_VALUES + 1> values_{};
  std::array<std::byte, 2 * wire::frame_bytes> image_{};
};

}  // namespace weft::program
