// C++'s allocation functions. As in the standard, the other forms call the four basic ones, which a program
// may have replaced. The `nothrow` forms of the program's C++ library do so too.
#include <dlfcn.h>

#include <cstdlib>
#include <new>

#include "adapters/malloc/glibc.hpp"
#include "adapters/malloc/process.hpp"

namespace {

using namespace weft::adapter;
using weft::allocator::class_of;
using weft::allocator::Roster;

/// The C++ library's own definition. It tries `malloc` again, calls the new-handler and throws.
[[gnu::cold]] void* of_cxx_library(const char* symbol) noexcept {
  void* found = ::dlsym(RTLD_NEXT, symbol);
  // A plug-in may have loaded it for itself alone.
  for (const char* name : {"libstdc++.so.6", "libc++.so.1"}) {
    void* library = found == nullptr ? ::dlopen(name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library != nullptr) found = ::dlsym(library, symbol);
  }
  if (found != nullptr) return found;
  tell("`new` has failed, and the program has no shared C++ library to throw std::bad_alloc with");
  std::abort();
}

[[gnu::noinline]] void* new_slowly(std::size_t size) {
  if (void* block = allocate_slowly(size, 1, nullptr)) return block;
  return reinterpret_cast<void* (*)(std::size_t)>(of_cxx_library("_Znwm"))(size);
}

[[gnu::noinline]] void* new_slowly(std::size_t size, std::align_val_t alignment) {
  if (void* block = allocate_slowly(size, static_cast<std::size_t>(alignment), nullptr)) return block;
  void* function = of_cxx_library("_ZnwmSt11align_val_t");
  return reinterpret_cast<void* (*)(std::size_t, std::align_val_t)>(function)(size, alignment);
}

}  // namespace

WEFT_FAST_PAIR WEFT_EXPORT void* operator new(std::size_t size) {
  void* block = nullptr;
  return Roster::peek_only().pop(class_of(size), block) ? block : new_slowly(size);
}

WEFT_EXPORT void* operator new(std::size_t size, std::align_val_t alignment) {
  void* block = nullptr;
  const bool cached = Roster::peek_only().pop(class_of(size, static_cast<std::size_t>(alignment)), block);
  return cached ? block : new_slowly(size, alignment);
}

WEFT_FAST_PAIR WEFT_EXPORT void operator delete(void* block) noexcept {
  if (!Roster::peek_only().push(block)) free_slowly(block);
}

WEFT_EXPORT void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  if (!Roster::peek_only().push(block)) free_slowly(block);
}

WEFT_EXPORT void* operator new[](std::size_t size) { return ::operator new(size); }
WEFT_EXPORT void* operator new[](std::size_t size, std::align_val_t alignment) {
  return ::operator new(size, alignment);
}

WEFT_EXPORT void operator delete(void* block, std::size_t /*size*/) noexcept { ::operator delete(block); }
WEFT_EXPORT void operator delete(void* block, std::size_t /*size*/, std::align_val_t alignment) noexcept {
  ::operator delete(block, alignment);
}

WEFT_EXPORT void operator delete[](void* block) noexcept { ::operator delete(block); }
WEFT_EXPORT void operator delete[](void* block, std::size_t /*size*/) noexcept { ::operator delete[](block); }
WEFT_EXPORT void operator delete[](void* block, std::align_val_t alignment) noexcept {
  ::operator delete(block, alignment);
}
WEFT_EXPORT void operator delete[](void* block, std::size_t /*size*/, std::align_val_t alignment) noexcept {
  ::operator delete[](block, alignment);
}
