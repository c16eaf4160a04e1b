// Environment variables.
//
// A program that links this library starts without the user's WEFT_*, FI_* and proxy variables, with
// WEFT_CONFIG naming an empty file, and with libfabric pinned to loopback. Its descendants keep what it
// gives them.
#pragma once

#include <map>
#include <string>

namespace weft::test {

/// Changes to the environment. An empty value unsets the variable.
using Environment = std::map<std::string, std::string>;

/// Both sets of changes; the right one wins.
Environment operator+(Environment left, const Environment& right);

/// Changes this process's environment while it lives. No other thread may be reading the environment.
class ScopedEnvironment {
 public:
  explicit ScopedEnvironment(const Environment& changes);
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;
  ~ScopedEnvironment();

 private:
  Environment undo_;
};

/// This process's variables.
Environment current_environment();

}  // namespace weft::test
