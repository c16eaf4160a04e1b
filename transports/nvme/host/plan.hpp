// Cutting a transfer of any bytes into commands on whole blocks. No I/O.
#pragma once

#include "transports/program/task.hpp"

namespace weft::nvme {

struct Rules {
  std::uint64_t block_bytes;
  std::uint64_t max_transfer_bytes;
  std::uint64_t max_stage_bytes;
  std::uint64_t min_direct_bytes;  ///< UINT64_MAX if all must be staged
};

/// A range of bytes: of the namespace, or of a transfer.
struct Span {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const noexcept { return end - begin; }
  bool meets(const Span& other) const noexcept { return begin < other.end && other.begin < end; }
};

/// One command's share of a transfer, whose bytes are ranked in the order of their offsets.
struct Cut {
  std::uint64_t rank = 0;
  std::uint64_t length = 0;
  Span blocks{};
  /// The blocks among those that hold other bytes too, which a write must read first. It may be empty.
  Span edges{};
  bool direct = false;  ///< whether the blocks are exactly the bytes at `data`
  std::byte* data = nullptr;
};

/// Walks a task's bytes by rank.
class Walk {
 public:
  Walk(const program::Task& task, std::uint64_t rank) noexcept
      : whole_(program::Shape::contiguous(task.size)),
        layout_(task.bulk ? nullptr : task.op.region_layout),
        offset_(task.offset),
        region_(layout_ != nullptr ? layout_->ascending : whole_, rank),
        origin_(layout_ != nullptr ? layout_->origins : whole_, rank) {}

  std::uint64_t offset() const noexcept { return offset_ + region_.offset(); }
  /// In the order that the bytes have in the buffer.
  std::uint64_t position() const noexcept { return origin_.offset(); }
  std::uint64_t run() const noexcept { return region_.run(); }
  void skip(std::uint64_t bytes) noexcept {
    region_.skip_bytes(bytes);
    origin_.skip_bytes(bytes);
  }

 private:
  const program::Shape whole_;
  const weft_layout* const layout_;
  const std::uint64_t offset_;
  program::Cursor region_;
  program::Cursor origin_;
};

/// The first cut of those `ranks` of the task's transfer. A write takes in only blocks that it touches, since
/// others may be another queue's. A read also takes in short gaps.
Cut plan(const program::Task& task, const Span& ranks, const Rules& rules) noexcept;

/// Copies a cut's bytes between the task's buffer and a stage that stands for the cut's blocks, in the task's
/// direction. A task with no buffer writes zeros.
void copy_staged(const program::Task& task, const Cut& cut, std::byte* stage) noexcept;

}  // namespace weft::nvme
