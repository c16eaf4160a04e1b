// Waits and tests of this PE's own variables.
#include <random>

#include "adapters/shmem/routines/routine.hpp"
#include "adapters/shmem/waiter.hpp"

namespace weft::shmem {
namespace {

static_assert(SHMEM_CMP_EQ == WEFT_EQUAL && SHMEM_CMP_NE == WEFT_NOT_EQUAL && SHMEM_CMP_LT == WEFT_LESS &&
              SHMEM_CMP_LE == WEFT_LESS_EQUAL && SHMEM_CMP_GT == WEFT_GREATER &&
              SHMEM_CMP_GE == WEFT_GREATER_EQUAL);

constexpr std::size_t none = SIZE_MAX;

// A variable that is not symmetric would never change.
void check(const void* variables, std::size_t count, std::size_t element_bytes, int compare) {
  job();
  if (!program::is_compare(compare))
    base::fail(Errc::invalid_argument, "cmp is {}, which is none of the SHMEM_CMP_* values", compare);
  if (count != 0) Space::locate(variables, bytes_of(count, element_bytes));
}

// So that no element is passed over for ever, in whatever rhythm the program asks.
std::size_t any_start(std::size_t count) noexcept {
  thread_local std::minstd_rand random;
  return random() % count;
}

/// Variables, of which those count whose status is zero, and the value that each is compared with.
template <class T>
class Watch {
 public:
  Watch(T* variables, std::size_t count, const int* status, int compare, const T* values,
        std::size_t value_stride)
      : variables_(variables),
        count_(count),
        status_(status),
        compare_(compare),
        values_(values),
        stride_(value_stride) {
    check(variables, count, sizeof(T), compare);
  }

  void wait_until_all() const {
    for (std::size_t i = 0; i < count_; ++i) await([&] { return !counts(i) || holds(i); });
  }

  std::size_t wait_until_any() const {
    std::size_t found = none;
    if (!is_empty()) await([&] { return (found = find_any()) != none; });
    return found;
  }

  std::size_t wait_until_some(std::size_t* indices) const {
    std::size_t found = 0;
    if (!is_empty()) await([&] { return (found = find_some(indices)) != 0; });
    return found;
  }

  int test_all() const {
    std::size_t i = 0;
    while (i < count_ && (!counts(i) || holds(i))) ++i;
    return unless(0, i == count_ ? 1 : 0);
  }

  std::size_t test_any() const { return unless(none, count_ != 0 ? find_any() : none); }
  std::size_t test_some(std::size_t* indices) const { return unless(std::size_t{0}, find_some(indices)); }

 private:
  template <class Result>
  static Result unless(Result nothing, Result found) {
    if (found == nothing) give_way();
    return found;
  }

  bool counts(std::size_t i) const noexcept { return status_ == nullptr || status_[i] == 0; }
  bool holds(std::size_t i) const noexcept {
    return program::holds(std::atomic_ref(variables_[i]).load(), compare_, values_[i * stride_]);
  }

  bool is_empty() const noexcept {
    for (std::size_t i = 0; i < count_; ++i) {
      if (counts(i)) return false;
    }
    return true;
  }

  std::size_t find_any() const noexcept {
    for (std::size_t left = count_, i = any_start(count_); left != 0;
         --left, i = i + 1 == count_ ? 0 : i + 1) {
      if (counts(i) && holds(i)) return i;
    }
    return none;
  }

  std::size_t find_some(std::size_t* indices) const noexcept {
    std::size_t found = 0;
    for (std::size_t i = 0; i < count_; ++i) {
      if (counts(i) && holds(i)) indices[found++] = i;
    }
    return found;
  }

  T* const variables_;
  const std::size_t count_;
  const int* const status_;
  const int compare_;
  const T* const values_;
  const std::size_t stride_;
};

// Returns the value that ended the wait.
template <class T>
T wait_until(T* variable, int compare, T value) {
  check(variable, 1, sizeof value, compare);
  T seen{};
  await([&] { return program::holds(seen = std::atomic_ref(*variable), compare, value); });
  return seen;
}

std::uint64_t fetch_signal(const std::uint64_t* signal) {
  give_way();
  return fetch<WEFT_ATOMIC_LOAD>(on(SHMEM_CTX_DEFAULT, directory.self), signal);
}

}  // namespace
}  // namespace weft::shmem

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define ONE(_, N, T) \
  WEFT_ROUTINE(void, shmem_##N##_wait_until, (T* ivar, int cmp, T value), void(wait_until(ivar, cmp, value))) \
  WEFT_ROUTINE(int, shmem_##N##_test, (T* ivar, int cmp, T value), Watch<T>(ivar, 1, nullptr, cmp, &value, 0).test_all())
#define SET(RESULT, N, T, VERB, PARAMETERS, ARGUMENTS) \
  WEFT_ROUTINE(RESULT, shmem_##N##_##VERB, (T* ivars, WEFT_UNWRAP PARAMETERS, const int* status, int cmp, T value), \
               Watch<T>(ivars, nelems, status, cmp, &value, 0).VERB ARGUMENTS) \
  WEFT_ROUTINE(RESULT, shmem_##N##_##VERB##_vector, (T* ivars, WEFT_UNWRAP PARAMETERS, const int* status, int cmp, T* values), \
               Watch<T>(ivars, nelems, status, cmp, values, 1).VERB ARGUMENTS)
#define MANY(_, N, T) \
  SET(void, N, T, wait_until_all, (size_t nelems), ()) \
  SET(size_t, N, T, wait_until_any, (size_t nelems), ()) \
  SET(size_t, N, T, wait_until_some, (size_t nelems, size_t* indices), (indices)) \
  SET(int, N, T, test_all, (size_t nelems), ()) \
  SET(size_t, N, T, test_any, (size_t nelems), ()) \
  SET(size_t, N, T, test_some, (size_t nelems, size_t* indices), (indices))
#define OLD(_, N, T) WEFT_ROUTINE(void, shmem_##N##_wait, (T* ivar, T value), void(wait_until(ivar, SHMEM_CMP_NE, value)))
// NOLINTEND(bugprone-macro-parentheses)

WEFT_SHMEM_WAIT_TYPES(ONE, )
WEFT_SHMEM_AMO_TYPES(MANY, )
WEFT_ROUTINE(uint64_t, shmem_signal_fetch, (const uint64_t* signal), fetch_signal(signal))
WEFT_ROUTINE(uint64_t, shmem_signal_wait_until, (uint64_t* signal, int cmp, uint64_t value), wait_until(signal, cmp, value))

WEFT_SHMEM_OLD_INTEGER_TYPES(OLD, )
WEFT_ROUTINE(void, shmem_wait, (long* ivar, long value), void(wait_until(ivar, SHMEM_CMP_NE, value)))
WEFT_ROUTINE(void, shmem_wait_until, (long* ivar, int cmp, long value), void(wait_until(ivar, cmp, value)))
// clang-format on
