// Memory for the heap's own records. It is always the process's ordinary memory, never a heap's.
#pragma once

#include <cstddef>
#include <new>
#include <utility>

namespace weft::allocator {

/// Aligned to a cache line, or null. libweft takes it from `malloc`. A library that replaces `malloc` links
/// its own definitions instead of bookkeeping.cpp.
void* take_bookkeeping(std::size_t size_bytes) noexcept;
/// Null is ignored.
void give_bookkeeping(void* memory) noexcept;

/// Null if there is no memory.
template <class T, class... Arguments>
T* make_record(Arguments&&... arguments) noexcept {
  void* memory = take_bookkeeping(sizeof(T));
  return memory == nullptr ? nullptr : new (memory) T(std::forward<Arguments>(arguments)...);
}

template <class T>
void destroy_record(T* record) noexcept {
  if (record != nullptr) record->~T();
  give_bookkeeping(record);
}

}  // namespace weft::allocator
