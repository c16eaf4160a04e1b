// How a chain's buffers travel with it.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "transports/program/step.hpp"

namespace weft::program {

/// The plan of a small copy of the caller's buffers, for the server to run the chain against. Buffers that
/// overlap in the caller's memory overlap alike in the image, so a put sees what an earlier get read.
/// First come the bytes that only go out, then those that go both ways, then those that only come back.
struct Image {
  static constexpr std::uint16_t left_behind = UINT16_MAX;

  std::uint16_t back_begin = 0;
  std::uint16_t out_end = 0;
  std::uint16_t size = 0;
  /// For each get and put, where its buffer starts. One that is left behind moves as a transfer of its own.
  std::array<std::uint16_t, WEFT_MAX_STEPS> at{};

  /// For steps whose `c` is their buffer's address, and at most so many bytes in each direction.
  void plan(std::span<const Step> steps, std::size_t out_limit, std::size_t back_limit) noexcept;
};

}  // namespace weft::program
