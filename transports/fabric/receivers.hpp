// The buffers that an endpoint keeps posted for incoming frames.
#pragma once

#include <vector>

#include "transports/fabric/endpoint.hpp"
#include "transports/program/wire.hpp"

namespace weft::fabric {

class Receivers {
 public:
  /// Posts each frame of `memory`, which must outlive the endpoint. Throws weft::Error.
  Receivers(Endpoint& endpoint, std::span<std::byte> memory)
      : endpoint_(endpoint), registration_(endpoint.register_buffers(memory)) {
    slots_.resize(memory.size() / program::wire::frame_bytes);
    idle_.reserve(slots_.size());
    for (Slot& slot : slots_) {
      slot.role = Context::Role::receive;
      slot.frame = memory.subspan(idle_.size() * program::wire::frame_bytes, program::wire::frame_bytes);
      idle_.push_back(&slot);
    }
    post_idle();
  }

  /// The frame that a completion brought. It is good until the next `post_idle`.
  std::span<const std::byte> take(const Completion& completion) noexcept {
    auto* const slot = static_cast<Slot*>(completion.context);
    idle_.push_back(slot);
    return slot->frame.first(completion.failed ? 0 : std::min(completion.size_bytes, slot->frame.size()));
  }

  /// Whatever the provider refuses now is offered again at the next call.
  void post_idle() noexcept {
    while (!idle_.empty() &&
           endpoint_.receive(idle_.back()->frame, registration_.descriptor(), *idle_.back()) == 0) {
      idle_.pop_back();
    }
  }

  /// Between halting the endpoint and destroying it, which this must outlive.
  void unregister() noexcept { registration_ = {}; }

 private:
  struct Slot : Context {
    std::span<std::byte> frame;
  };

  Endpoint& endpoint_;
  Registration registration_;
  std::vector<Slot> slots_;
  std::vector<Slot*> idle_;
};

}  // namespace weft::fabric
