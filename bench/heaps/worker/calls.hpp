// The allocators, each behind one indirect call with no wrapper in between.
#pragma once

#include "bench/heaps/protocol.hpp"

namespace weft::bench::heaps {

struct PlainCalls {
  void* (*malloc)(std::size_t);
  void (*free)(void*);

  void* allocate(std::size_t size) const { return malloc(size); }
  void release(void* block) const { free(block); }
};

/// With a kind or a heap as the first argument.
struct HandleCalls {
  void* (*malloc)(void*, std::size_t);
  void (*free)(void*, void*);
  void* handle;

  void* allocate(std::size_t size) const { return malloc(handle, size); }
  void release(void* block) const { free(handle, block); }
};

/// Each names what it found in the greeting, or ends the process.
PlainCalls find_malloc(const char* library, Greeting& greeting);
HandleCalls open_memkind(const char* library, Greeting& greeting);
HandleCalls open_heap(const char* library, Greeting& greeting);

/// Both for the handle that `open_heap` gave.
std::uint64_t peak_size_of_heap(void* heap);
void destroy_heap(void* heap);

/// Ends the process, with weft's reason if it has one.
[[noreturn]] void quit_exhausted(std::size_t size);

}  // namespace weft::bench::heaps
