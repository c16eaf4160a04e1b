// Which queues are at work in a region's mapping, so that it can be taken away from under the others.
#pragma once

#include <weft/c/queue.h>

#include <atomic>

/// The handle of the C interface, which the inline fast paths write.
struct weft_queue {
  std::atomic<const weft_view*> visiting = nullptr;
};
static_assert(sizeof(weft_queue) == sizeof(void*));

namespace weft::runtime {

/// A queue that the whole process knows of, since any queue may use any mapped region.
class Visitor : public weft_queue {
 public:
  Visitor();
  Visitor(const Visitor&) = delete;
  Visitor& operator=(const Visitor&) = delete;
  ~Visitor();
};

/// As weft_enter and weft_leave. The region's route is read after it is made.
class Visit {
 public:
  Visit(weft_queue& queue, const weft_view& view) noexcept : queue_(queue) {
    // Pairs with the load in `outwait_visitors`, whose interruption stands in for a fence after it.
    queue.visiting.store(&view, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() { weft_leave(&queue_); }

 private:
  weft_queue& queue_;
};

/// Returns once no thread can still be acting on what it had read of the view, or of its region's route.
void outwait_visitors(const weft_view& view) noexcept;

}  // namespace weft::runtime
