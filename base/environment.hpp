// Setting an environment variable while other threads run.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <forward_list>
#include <mutex>
#include <string>
#include <vector>

namespace weft::base {

enum class IfSet { keep, replace };

/// As `setenv`, but another thread may be in `getenv`, as libcurl is for every request. To add a name,
/// `setenv` frees the array that such a thread walks. This leaves it as it is. False, with `errno`, on
/// failure.
inline bool set_variable(const char* name, const char* value, IfSet if_set = IfSet::replace) noexcept try {
  struct Addition {
    std::string entry;
    std::vector<char*> entries;
  };
  static std::mutex mutex;
  // Never freed, since nothing tells when the last reader has left.
  static auto& additions = *new std::forward_list<Addition>;

  const std::scoped_lock lock(mutex);
  if (std::getenv(name) != nullptr) return if_set == IfSet::keep || ::setenv(name, value, 1) == 0;
  // It refuses the same names as `setenv`.
  if (::unsetenv(name) != 0) return false;
  Addition& addition = additions.emplace_front(Addition{std::string(name) + '=' + value, {}});
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry)
    addition.entries.push_back(*entry);
  addition.entries.insert(addition.entries.end(), {addition.entry.data(), nullptr});
  std::atomic_ref<char**>{environ}.store(addition.entries.data());
  // A program with a `setenv` and `getenv` of its own, such as bash, has to hear of it too.
  return ::setenv(name, value, 1) == 0;
} catch (const std::bad_alloc&) {
  errno = ENOMEM;
  return false;
}

}  // namespace weft::base
