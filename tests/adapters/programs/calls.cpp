// The allocation functions, as their manuals describe them.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <new>
#include <thread>
#include <utility>
#include <vector>

#include "tests/adapters/programs/scenes.hpp"

extern "C" char* early_text;

// Misuse is what some of these scenes are for.
// NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-optin.portability.UnixAPI)
namespace weft::test {
namespace {

volatile std::size_t too_much = SIZE_MAX / 2;
void* (*volatile same)(void*) = [](void* pointer) { return pointer; };

bool aligned(void* block, std::size_t alignment) {
  const bool is = block != nullptr && reinterpret_cast<std::uintptr_t>(block) % alignment == 0;
  std::free(block);
  return is;
}

}  // namespace

const char* memory_of(const void* pointer) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const std::uintptr_t start = std::stoul(line, nullptr, 16);
    const std::uintptr_t end = std::stoul(line.substr(line.find('-') + 1), nullptr, 16);
    if (reinterpret_cast<std::uintptr_t>(pointer) - start < end - start)
      return line[line.find(' ') + 4] == 's' ? "lease" : "private";
  }
  return "nowhere";
}

void c_family() {
  for (std::size_t size = 1; size <= 8 << 20; size = size * 3 + 1) {
    auto* bytes = static_cast<char*>(std::malloc(size));
    REQUIRE(::malloc_usable_size(bytes) >= size);
    std::memset(bytes, 'x', ::malloc_usable_size(bytes));
    bytes = static_cast<char*>(::reallocarray(bytes, size, 5));
    REQUIRE(std::count(bytes, bytes + size, 'x') == static_cast<std::ptrdiff_t>(size));
    bytes = static_cast<char*>(std::realloc(bytes, size / 4 + 1));
    REQUIRE(bytes[size / 4] == 'x' && aligned(bytes, 16));
    bytes = static_cast<char*>(std::calloc(size, 1));
    REQUIRE(std::count(bytes, bytes + size, 0) == static_cast<std::ptrdiff_t>(size) && aligned(bytes, 16));

    for (std::size_t alignment = 8; alignment <= 4 << 20; alignment *= 8) {
      void* block = nullptr;
      REQUIRE(::posix_memalign(&block, alignment, size) == 0 && aligned(block, alignment));
      REQUIRE(aligned(::memalign(alignment, size), alignment));
      REQUIRE(aligned(std::aligned_alloc(alignment, size), alignment));
    }
    REQUIRE(aligned(::valloc(size), 4096) && aligned(::pvalloc(size), 4096));
  }

  void* block = std::malloc(0);
  REQUIRE(block != nullptr && ::malloc_usable_size(nullptr) == 0);
  REQUIRE(::posix_memalign(&block, 24, 8) == EINVAL && ::posix_memalign(&block, 64, too_much) == ENOMEM);
  REQUIRE(std::malloc(too_much) == nullptr && std::exchange(errno, 0) == ENOMEM);
  REQUIRE(std::calloc(too_much, 4) == nullptr && std::exchange(errno, 0) == ENOMEM);
  REQUIRE(::reallocarray(same(block), too_much, 4) == nullptr && std::exchange(errno, 0) == ENOMEM);
  REQUIRE(std::realloc(block, 0) == nullptr);

  errno = EDOM;
  std::free(std::malloc(16 << 20));
  REQUIRE(errno == EDOM);
  char* copy = ::strdup("made by the C library");
  copy = static_cast<char*>(std::realloc(copy, 1 << 20));
  std::puts(copy);
  std::free(copy);
  ::malloc_trim(0);
}

void cxx_family() {
  struct alignas(4096) Page {
    char byte = 1;
  };
  const std::vector<Page> pages(3);
  REQUIRE(reinterpret_cast<std::uintptr_t>(pages.data()) % 4096 == 0);
  delete[] new Page[5];
  delete new (std::nothrow) Page;
  REQUIRE(::operator new(too_much, std::nothrow) == nullptr);

  std::set_new_handler([] {
    std::puts("handler");
    std::set_new_handler(nullptr);
  });
  try {
    ::operator delete(::operator new(too_much));
  } catch (const std::bad_alloc&) {
    std::puts("bad_alloc");
  }
  try {
    ::operator delete[](::operator new[](too_much, std::align_val_t{64}), std::align_val_t{64});
  } catch (const std::bad_alloc&) {
    std::puts("bad_alloc, aligned");
  }
}

void early_and_late() {
  std::puts(early_text);
  void* library = ::dlopen("libresolv.so.2", RTLD_NOW);
  REQUIRE(library != nullptr && ::dlclose(library) == 0 && ::dlopen("libnone.so", RTLD_NOW) == nullptr);
  std::puts(::dlerror());

  pthread_key_t key{};
  ::pthread_key_create(&key, [](void* block) { std::free(std::realloc(block, 500)); });
  std::vector<char*> left(200);
  for (char*& text : left) {
    std::thread([&] {
      ::pthread_setspecific(key, std::malloc(50));
      text = new char[4]{"old"};
    }).join();
  }
  for (const char* text : left) {
    REQUIRE(std::strcmp(text, "old") == 0);
    delete[] text;
  }
  std::atexit([] { std::puts(std::string(40, 'z').c_str()); });
}

void where() {
  for (const std::size_t size : {100, 1 << 20}) {
    const std::size_t before = ::mallinfo2().uordblks;
    void* block = std::malloc(size);
    std::printf("%s %s\n", ::mallinfo2().uordblks > before ? "counted" : "uncounted", memory_of(block));
  }
}

void exhaust() {
  std::vector<void*> blocks;
  blocks.reserve(1024);
  while (void* block = blocks.size() < 1024 ? std::malloc(1 << 20) : nullptr) blocks.push_back(block);
  std::printf("%s after %zu MiB\n", std::strerror(errno), blocks.size());
  for (void* block : blocks) std::free(block);
  std::puts(aligned(std::malloc(4 << 20), 16) ? "usable" : "stuck");
}

void free_twice() {
  void* block = std::malloc(40);
  std::free(same(block));
  std::free(std::malloc(40));
  std::free(block);
}

void free_foreign() {
  static std::array<char, 64> not_a_block;
  std::free(same(&not_a_block[16]));
}

}  // namespace weft::test
// NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-optin.portability.UnixAPI)
