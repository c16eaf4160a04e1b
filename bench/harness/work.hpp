// What is timed, said without regard to who does it, and the check that it was done.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace weft::bench {

/// `count` blocks whose starts are `stride` bytes apart.
struct Shape {
  std::size_t block;
  std::size_t count = 1;
  std::size_t stride = 0;

  constexpr std::size_t size() const { return block * count; }
  constexpr std::size_t extent() const { return stride * (count - 1) + block; }
  bool operator==(const Shape&) const = default;
};

/// One operation between the start of a region and the start of a buffer.
struct Work {
  enum class Kind {
    get,
    put,
    chase,  ///< follows `count` 8-byte offsets from offset 0, and leaves the last in the buffer
  };
  enum class Side { region, buffer };

  Kind kind;
  Shape shape;
  Side strided = Side::region;  ///< the blocks are packed on the other side

  std::size_t step(Side side) const { return side == strided ? shape.stride : shape.block; }
  std::size_t extent(Side side) const { return side == strided ? shape.extent() : shape.size(); }
};

/// Both ends of all work, as this process sees them.
struct Memory {
  std::span<std::byte> region;
  std::span<std::byte> buffer;
};

void fill_randomly(std::span<std::byte> bytes, std::uint64_t seed);

/// So many bytes past the work are checked too.
inline constexpr std::size_t guard_bytes = 256;

/// Fills both ends with fresh bytes, and knows what they hold after the work.
class Expectation {
 public:
  Expectation(const Work& work, Memory memory, std::uint64_t seed);

  bool met() const;

 private:
  Memory memory_;
  std::vector<std::byte> region_;
  std::vector<std::byte> buffer_;
};

/// Makes the compiler assume that all memory is read and changed here, so that it repeats repeated work.
inline void clobber() { asm volatile("" ::: "memory"); }

/// Hides a value from the compiler.
template <class T>
T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

}  // namespace weft::bench
