// What the program that knows nothing of weft can be told to do. Each scene prints what it finds.
#pragma once

#include <cstdio>
#include <cstdlib>

#define REQUIRE(condition) ::weft::test::require(condition, #condition, __LINE__)

namespace weft::test {

inline void require(bool holds, const char* condition, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d: not so: %s\n", line, condition);
  std::_Exit(1);
}

/// "lease" for a shared mapping, and otherwise "private".
const char* memory_of(const void* pointer);

void c_family();
void cxx_family();
void early_and_late();
void where();
void exhaust();
void free_twice();
void free_foreign();

void threads_and_forks();
void fork_parts();
void spawn_copies_nothing();
void hold();
void daemonise();

}  // namespace weft::test
