// What every function of the C interface does at the boundary.
#pragma once

#include <weft/c/runtime.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/error.hpp"

namespace weft::runtime {
class Runtime;
}

/// A copy is one more reference to the same runtime.
struct weft_runtime {
  std::shared_ptr<weft::runtime::Runtime> core;
};

namespace weft::runtime::api {

/// Sets weft_last_status and weft_last_error, and returns the status.
weft_status report(weft_status status, std::string_view sentence) noexcept;

/// The status of the exception in flight, whose sentence becomes weft_last_error.
weft_status report_exception() noexcept;

/// Runs a set-up call, turning what it throws into a status.
template <class Call>
weft_status guard(Call&& call) noexcept {
  try {
    call();
    return WEFT_OK;
  } catch (...) {
    return report_exception();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) base::fail(Errc::invalid_argument, "`{}` is NULL", name);
  return *pointer;
}

inline void check_flags(std::uint32_t flags, std::uint32_t allowed) {
  if ((flags & ~allowed) != 0)
    base::fail(Errc::invalid_argument, "this call does not take the flags {:#x}", flags & ~allowed);
}

/// Throws if the handle is NULL, or was inherited through a fork.
const std::shared_ptr<Runtime>& core_of(weft_runtime* runtime);

/// Throws unless a caller's struct states its size, and sets nothing beyond the `known` bytes.
void check_struct(const void* given, std::size_t size, std::size_t known);

/// A caller's struct, of whatever version, as this version's. NULL gives the defaults.
template <class T>
T read_struct(const T* given) {
  T copy{};
  if (given == nullptr) return copy;
  check_struct(given, given->struct_size, sizeof(T));
  std::memcpy(&copy, given, std::min(given->struct_size, sizeof(T)));
  return copy;
}

/// Fills as much of a caller's struct as both sides know.
template <class T>
void write_struct(T* given, T value) noexcept {
  value.struct_size = std::min(given->struct_size, sizeof(T));
  std::memcpy(given, &value, value.struct_size);
}

}  // namespace weft::runtime::api
