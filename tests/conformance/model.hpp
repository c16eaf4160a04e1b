// What the public headers promise, done slowly on a plain array. It shares no code with the library.
#pragma once

#include <map>

#include "tests/support/checks.hpp"

namespace weft::test::model {

/// A layout as the list of all its blocks, in order.
using Blocks = std::vector<Piece>;

Blocks strided(std::uint64_t block_size, const std::vector<Dimension>& dimensions);
std::uint64_t size_of(const Blocks& blocks);
std::uint64_t extent_of(const Blocks& blocks);

Bytes gather(std::span<const std::byte> memory, const Blocks& blocks);
void scatter(std::span<std::byte> memory, const Blocks& blocks, std::span<const std::byte> packed);

std::uint64_t width_of(weft_type type);
/// The word that an atomic leaves. All values are the type's bits.
std::uint64_t atomic(weft_atomic op, weft_type type, std::uint64_t word, std::uint64_t operand,
                     std::uint64_t expected);

/// A chain as a tree.
struct Step {
  weft_step raw{};  ///< with the model's own buffer
  unsigned number = 0;
  weft_value result = 0;
  std::vector<Step> body{};  ///< of a `when` or a `repeat`
  unsigned end_number = 0;
};

struct Run {
  std::span<std::byte> memory;
  bool read_only = false;
  bool persistent = false;
  bool block = false;
  std::map<weft_value, std::uint64_t> values{};  ///< starts as the arguments
  std::vector<Errc> errors{};  ///< empty on success; several if the step is wrong in several ways
  unsigned failed_step = 0;
};

void execute(const std::vector<Step>& steps, Run& run);

}  // namespace weft::test::model
