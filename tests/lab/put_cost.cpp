// A thousand 8-byte puts for callgrind to count, blocking or queued. It serves its own memory.
//
// How often a poll finds nothing is up to the adapter. So this makes the verbs library's poll wait for its
// completion, as if the adapter answered at once.
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <valgrind/callgrind.h>

#include <cstdio>
#include <weft/weft.hpp>

namespace {

constexpr int count = 1000;

decltype(ibv_context_ops::poll_cq) real_poll = nullptr;
thread_local bool counting = false;

int patient_poll(ibv_cq* queue, int room, ibv_wc* completions) {
  if (!counting) return real_poll(queue, room, completions);
  CALLGRIND_TOGGLE_COLLECT;
  int found = 0;
  while (found == 0) found = real_poll(queue, room, completions);
  CALLGRIND_TOGGLE_COLLECT;
  return found;
}

[[gnu::noinline]] bool weft_blocking(weft::Queue& queue, const weft::Region& region,
                                     const std::uint64_t& word) {
  return !queue.put(region, 8, std::as_bytes(std::span(&word, 1)));
}

[[gnu::noinline]] bool weft_queued(weft::Queue& queue, const weft::Region& region,
                                   const std::uint64_t& word) {
  weft::Completion completion;
  if (queue.prepare(weft::Operation::put(region, 8, std::as_bytes(std::span(&word, 1))))) return false;
  queue.submit();
  return queue.reap({&completion, 1}, 1) == 1 && !completion.error();
}

void* real_dlsym(void* library, const char* name) {
  return reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"))(library, name);
}

decltype(&ibv_open_device) real_open = nullptr;

ibv_context* open_patiently(ibv_device* device) {
  ibv_context* context = real_open(device);
  if (context != nullptr) real_poll = std::exchange(context->ops.poll_cq, patient_poll);
  return context;
}

}  // namespace

// libweft finds the verbs through this.
extern "C" [[gnu::visibility("default")]] void* dlsym(void* library, const char* name) noexcept {
  void* found = real_dlsym(library, name);
  if (std::string_view(name) != "ibv_open_device") return found;
  real_open = reinterpret_cast<decltype(real_open)>(found);
  return reinterpret_cast<void*>(open_patiently);
}

int main(int argc, char** argv) try {
  const auto put = argc == 2 && std::string_view(argv[1]) == "queued" ? weft_queued : weft_blocking;
  const auto runtime =
      weft::Runtime::open({.transport = weft::Path::verbs, .timeout = std::chrono::minutes(2)});
  const weft::Region region = runtime.acquire({.size = 4096});
  weft::Queue queue = runtime.queue();
  std::uint64_t word = 0;
  bool right = true;
  for (int warm_up = 0; warm_up < 2; ++warm_up) right &= put(queue, region, word);
  right &= real_poll != nullptr;

  counting = true;
  CALLGRIND_START_INSTRUMENTATION;
  CALLGRIND_TOGGLE_COLLECT;
  for (word = 1; word <= count; ++word) right &= put(queue, region, word);
  CALLGRIND_TOGGLE_COLLECT;
  CALLGRIND_STOP_INSTRUMENTATION;
  counting = false;
  return right && !queue.load(region, 8, word) && word == count ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
