// What turns one operation into an entry's loop.
#pragma once

#include <functional>
#include <type_traits>

#include "bench/harness/work.hpp"

namespace weft::bench {

/// The operation is inlined into the loop, with its captures in registers, and happens every time.
template <class Once>
std::function<void(std::size_t)> repeat(Once once) {
  return [once](std::size_t times) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `clobber` would reload the original
    for (const Once local = once; times > 0; --times) {
      local();
      clobber();
    }
  };
}

/// Gives `make` the size as a constant if it is that of a word or two, as it would be in a program.
template <class Make>
std::function<void(std::size_t)> with_size(std::size_t size, Make make) {
  switch (size) {
    case 4: return make(std::integral_constant<std::size_t, 4>());
    case 8: return make(std::integral_constant<std::size_t, 8>());
    case 16: return make(std::integral_constant<std::size_t, 16>());
    default: return make(size);
  }
}

}  // namespace weft::bench
