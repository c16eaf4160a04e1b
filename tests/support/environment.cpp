#include "tests/support/environment.hpp"

#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "base/environment.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

void apply(const Environment& changes) {
  for (const auto& [name, value] : changes) {
    if (value.empty()) {
      ::unsetenv(name.c_str());
    } else {
      base::set_variable(name.c_str(), value.c_str());
    }
  }
}

}  // namespace

Environment operator+(Environment left, const Environment& right) {
  for (const auto& [name, value] : right) left[name] = value;
  return left;
}

Environment current_environment() {
  Environment variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals != std::string_view::npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

ScopedEnvironment::ScopedEnvironment(const Environment& changes) {
  Environment before = current_environment();
  for (const auto& change : changes) undo_[change.first] = before[change.first];
  apply(changes);
}

ScopedEnvironment::~ScopedEnvironment() { apply(undo_); }

extern "C" __attribute__((constructor)) void weft_test_isolate() {
  if (std::getenv("ISOLATED_FOR_WEFT_TESTS") != nullptr) return;
  Environment changes;
  for (const auto& variable : current_environment()) {
    const std::string& name = variable.first;
    if (name.starts_with("WEFT_") || name.starts_with("FI_") || name.ends_with("_proxy") ||
        name.ends_with("_PROXY")) {
      changes[name] = "";
    }
  }
  // An emulated processor can keep a daemon from answering for longer than the default.
  if (std::getenv("IN_LAB_GUEST") != nullptr) changes["WEFT_TIMEOUT"] = "60s";
  apply(changes + Environment{{"ISOLATED_FOR_WEFT_TESTS", "1"},
                              {"WEFT_CONFIG", source_path("tests/support/empty.toml")},
                              {"FI_TCP_IFACE", "lo"}});
}

/// libpmemobj is not instrumented, so the atomics by which it publishes its own allocations go unseen.
extern "C" __attribute__((visibility("default"))) const char* __tsan_default_suppressions() {  // NOLINT
  return "race:libpmemobj.so\n";
}

}  // namespace weft::test
