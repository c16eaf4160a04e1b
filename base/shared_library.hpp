// A library that is loaded on first need, so that a program that never needs it does not pay for it.
#pragma once

#include <weft/error.hpp>

/// A member of a class that derives from SharedLibrary: a pointer to the function, under its own name.
#define WEFT_IMPORT(function) \
  decltype(&::function) const function = reinterpret_cast<decltype(&::function)>(find(#function))

namespace weft::base {

/// It is never unloaded. Whatever is missing throws `code`, and names the Debian package that has it.
class SharedLibrary {
 public:
  SharedLibrary(const char* soname, const char* package, Errc code);

  void* find(const char* name) const;
  /// Null if neither it nor a library that it needs has the name.
  void* find_if_there(const char* name) const noexcept;

 private:
  void* handle_;
  const char* soname_;
  const char* package_;
  Errc code_;
};

}  // namespace weft::base
