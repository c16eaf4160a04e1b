#include "runtime/birth.hpp"

#include <pthread.h>

namespace weft::runtime {

Birth::Birth() noexcept : forks_(forks) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

}  // namespace weft::runtime
