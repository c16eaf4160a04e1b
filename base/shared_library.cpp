#include "base/shared_library.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace weft::base {

SharedLibrary::SharedLibrary(const char* soname, const char* package, Errc code)
    : handle_(::dlopen(soname, RTLD_NOW)), soname_(soname), package_(package), code_(code) {
  if (handle_ == nullptr) fail(code, "cannot load {}; install {}", ::dlerror(), package);
}

void* SharedLibrary::find(const char* name) const {
  void* found = find_if_there(name);
  if (found == nullptr) fail(code_, "{} lacks {}; install a later {}", soname_, name, package_);
  return found;
}

void* SharedLibrary::find_if_there(const char* name) const noexcept { return ::dlsym(handle_, name); }

}  // namespace weft::base
