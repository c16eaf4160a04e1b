// One operation that is drawn at random, with what it writes and what it must read.
#pragma once

#include <optional>

#include "tests/soak/worker.hpp"

namespace weft::soak {

/// A part of a region that no other outstanding operation touches. It starts at a multiple of 8.
struct Lane {
  std::uint64_t offset;
  std::uint64_t size;
};

class Deed {
 public:
  /// `before` is what the whole region holds.
  Deed(Worker& worker, const Region& region, std::span<const std::byte> before, Lane lane);
  Deed(const Deed&) = delete;
  Deed& operator=(const Deed&) = delete;

  Operation& operation() { return *operation_; }
  /// By the blocking call that a program would use.
  Completion run();

  /// Tells the model what was written, and takes the buffers back. Gives the error, unless it was meant.
  std::error_code end(const Completion& completion, Model& model);
  /// Of one that has ended without an error. Throws unless it read what the region held before.
  void check_reading() const;
  /// Throws if weft has written to its buffer since it ended.
  void check_left_alone() const;

 private:
  struct Step {
    unsigned number;
    Write write;
  };

  std::vector<Piece> draw_strides();
  std::vector<Piece> draw_pieces();
  void draw_transfer(const std::vector<Piece>& pieces, std::uint64_t offset,
                     std::span<const std::byte> before);
  template <class T>
  void draw_atomic(std::span<const std::byte> before);
  void draw_chain(std::span<const std::byte> before);
  void draw_zeroing();

  Worker& worker_;
  const Region& region_;
  Lane lane_;
  Work work_ = get;
  std::optional<Operation> operation_;
  std::optional<Layout> region_layout_, buffer_layout_;
  std::optional<Chain> chain_;
  std::optional<unsigned> refusing_step_;  ///< of a chain whose condition is false
  Value first_word_;                       ///< of a chain
  std::vector<Step> writes_;
  Bytes source_, sink_;
  Bytes read_, expected_;
};

}  // namespace weft::soak
