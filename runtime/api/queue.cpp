// <weft/c/queue.h>
#include "runtime/queue.hpp"

#include "runtime/api/boundary.hpp"

using namespace weft;
using namespace weft::runtime::api;
using runtime::Queue;

namespace {

Queue& queue_of(weft_queue* queue) noexcept { return *static_cast<Queue*>(queue); }

// An operation from a program that was built against another version's header.
template <class Use>
[[gnu::noinline]] weft_status with_resized(const weft_op* op, Use use) noexcept {
  weft_op resized{};
  const weft_status status = guard([&] { resized = read_struct(&required(op, "op")); });
  return use(status, resized);
}

bool is_current(const weft_op* op) noexcept { return op != nullptr && op->struct_size == sizeof *op; }

}  // namespace

weft_status weft_queue_create(weft_runtime* runtime, const weft_queue_options* options, weft_queue** queue) {
  return guard([&] {
    weft_queue*& result = required(queue, "queue");
    result = new Queue(core_of(runtime), read_struct(options));
  });
}

void weft_queue_destroy(weft_queue* queue) { runtime::destroy_unless_inherited(static_cast<Queue*>(queue)); }

weft_status weft_execute(weft_queue* queue, const weft_op* op) {
  if (is_current(op)) return queue_of(queue).execute(*op);
  return with_resized(op, [queue](weft_status status, const weft_op& resized) {
    return status == WEFT_OK ? queue_of(queue).execute(resized) : queue_of(queue).refuse(status);
  });
}

weft_status weft_run(weft_queue* queue, const weft_region* region, weft_chain* chain) {
  return queue_of(queue).run(region, chain);
}

weft_status weft_transfer(weft_queue* queue, const weft_region* region, uint64_t offset, void* buffer,
                          size_t size, weft_op_kind kind) {
  return queue_of(queue).transfer(region, offset, buffer, size, kind);
}

weft_completion weft_last_failure(const weft_queue* queue) {
  return static_cast<const Queue*>(queue)->last_failure();
}

weft_status weft_prepare(weft_queue* queue, const weft_op* op) {
  if (is_current(op)) return queue_of(queue).prepare(*op);
  return with_resized(op, [queue](weft_status status, const weft_op& resized) {
    return status == WEFT_OK ? queue_of(queue).prepare(resized) : status;
  });
}

void weft_submit(weft_queue* queue) { queue_of(queue).submit(); }

size_t weft_reap(weft_queue* queue, weft_completion* completions, size_t capacity, size_t at_least) {
  return queue_of(queue).reap({completions, capacity}, at_least);
}

void weft_wait_counter(weft_queue* queue, const weft_counter* counter, uint64_t total) {
  queue_of(queue).wait(counter, total);
}

weft_status weft_wait_until(weft_queue* queue, const weft_region* region, uint64_t offset, weft_type type,
                            weft_compare compare, uint64_t value, uint64_t timeout_ns, uint64_t* seen) {
  if (!program::is_compare(compare)) return queue_of(queue).refuse(WEFT_ERROR_INVALID_ARGUMENT);
  std::uint64_t word = 0;
  const weft_op load{.kind = WEFT_OP_ATOMIC,
                     .region = region,
                     .offset = offset,
                     .buffer = &word,
                     .size = sizeof word,
                     .atomic = WEFT_ATOMIC_LOAD,
                     .type = type};
  const weft_status status = queue_of(queue).wait_until(load, word, compare, value, timeout_ns);
  if (seen != nullptr) *seen = word;
  return status;
}

int weft_queue_arm(weft_queue* queue) { return queue_of(queue).arm(); }

void weft_queue_query(const weft_queue* queue, weft_queue_stats* stats) {
  write_struct(stats, static_cast<const Queue*>(queue)->stats());
}
