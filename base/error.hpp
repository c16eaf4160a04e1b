// Raising weft::Error on set-up paths.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <string_view>
#include <utility>
#include <weft/error.hpp>

namespace weft::base {

/// Throws an Error whose sentence names the cause and the cure.
template <class... Arguments>
[[noreturn]] void fail(Errc code, fmt::format_string<Arguments...> sentence, Arguments&&... arguments) {
  throw Error(code, fmt::format(sentence, std::forward<Arguments>(arguments)...));
}

/// Throws "cannot `action`: the system's reason", with the cure where the reason is a limit.
[[noreturn]] void fail_system(std::string_view action, int number = errno);

/// The system's words for an errno.
std::string system_reason(int number);

inline Errc code_of(const Error& error) noexcept { return static_cast<Errc>(error.code().value()); }

/// The data path's result. Its zero is success.
using Status = weft_status;

constexpr Status status_of(Errc code) noexcept { return static_cast<Status>(code); }

}  // namespace weft::base
