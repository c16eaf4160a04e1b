// What a region with one writer may hold, by the promises of docs/api.md and docs/persistence.md.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace weft::soak {

using Bytes = std::vector<std::byte>;

/// weft has broken a promise.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws a Violation that says where they differ.
void expect_same(std::span<const std::byte> seen, std::span<const std::byte> expected,
                 const std::string& what);

struct Write {
  std::uint64_t offset;
  Bytes bytes;
  bool indivisible = false;  ///< as an atomic is
  bool follows = false;      ///< it starts only when the write before it is whole, as in a chain
};

class Model {
 public:
  /// It starts as zeros. Only a model that is `persistent` remembers what has been overwritten.
  Model(std::size_t size, bool persistent) : bytes_(size), persistent_(persistent) {}

  std::span<const std::byte> bytes() const noexcept { return bytes_; }

  void apply(const Write& write);
  /// For a write whose outcome is unknown. Until `settle`, no other write may overlap it.
  void doubt(Write write) { doubts_.push_back(std::move(write)); }
  /// All that has been applied or settled now survives the server's death.
  void persist() noexcept { overwritten_.clear(); }

  /// Throws unless the whole region may hold `seen`. From then on it must go on holding that, since no write
  /// lands after a later operation. If the server has `died` since the last persist, each byte may also have
  /// any value that it has had since then.
  void settle(std::span<const std::byte> seen, bool died);

 private:
  void settle_doubts(std::span<const std::byte> seen, bool died);

  Bytes bytes_;
  bool persistent_;
  std::vector<Write> doubts_;
  std::vector<Write> overwritten_;
};

}  // namespace weft::soak
