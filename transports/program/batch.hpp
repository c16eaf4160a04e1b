// The client's side of one request: packs parts of tasks into it, and gives them their answers.
#pragma once

#include <array>

#include "transports/program/task.hpp"
#include "transports/program/wire.hpp"

namespace weft::program {

class Batch {
 public:
  /// Some of a task's bytes, or all of a task that cannot be cut.
  struct Part {
    Task* task;
    std::uint64_t position;
    std::uint16_t length;
  };

  /// Starts an empty request in `frame`.
  void open(std::span<std::byte> frame, std::uint64_t session, std::uint32_t slot) noexcept;

  /// Adds as much of the task as fits, and clears its `waiting` if that is all. False if nothing fits,
  /// which never happens in an empty request. `region` is the handle that the server knows.
  bool add(Task& task, std::uint32_t region) noexcept;

  /// Ends the request, and returns its size.
  std::size_t close() noexcept;

  /// Gives each part its answer, from a reply that is past its header. False if the reply does not fit the
  /// request. A chain that has more to do is left with its `waiting` set.
  bool settle(wire::Reader reply) noexcept;
  /// In place of that, if the server has lost the region.
  void lose() noexcept;

  std::span<const Part> parts() const noexcept { return {parts_.data(), header_.count}; }

 private:
  static constexpr std::size_t max_parts = 512;

  void add_head(const Task& task, wire::Record record) noexcept;
  bool add_transfer(Task& task, wire::Record record) noexcept;
  bool add_pieces(Task& task, wire::Record record) noexcept;
  bool add_chain(Task& task, wire::Record record) noexcept;
  void add_bytes(Task& task, std::size_t length) noexcept;
  bool reserve(std::size_t request_bytes, std::size_t reply_bytes) noexcept;
  std::size_t room_for_bytes(const Task& task, std::size_t overhead) const noexcept;

  std::byte* frame_ = nullptr;
  wire::Header header_{};
  wire::Writer out_;
  std::size_t reply_left_ = 0;
  std::uint32_t fuel_left_ = 0;
  std::array<Part, max_parts> parts_;
};

/// Moves on a task whose transfer in hand has no part left, in flight or to cut.
inline void end_transfer(Task& task) noexcept {
  if (!task.bulk || task.status != WEFT_OK) return;
  task.bulk = task.touched = false;
  task.waiting = ++task.step < chain_of(task.op).steps().size();
}

}  // namespace weft::program
