// What the system tests share: runtimes on a given path, and ways to load and watch them.
#pragma once

#include "tests/support/checks.hpp"
#include "tests/support/fabric.hpp"

/// Declares a suite whose tests run on the mapped path, on tcp, and on native verbs where there is an
/// adapter.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define ON_EACH_PATH(Suite)                           \
  using Suite = testing::TestWithParam<::weft::Path>; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::weft::test::all_paths()), ::weft::test::path_name)
// NOLINTEND(bugprone-macro-parentheses)

namespace weft::test {

#if defined(__SANITIZE_THREAD__)
inline constexpr bool thread_sanitizer = true;
#else
inline constexpr bool thread_sanitizer = false;
#endif

std::vector<Path> all_paths();
/// Those that do not map.
std::vector<Path> remote_paths();
std::string path_name(const testing::TestParamInfo<Path>& info);

/// A client of the fabric that reaches memory by `path`.
Runtime open_client(const Fabric& fabric, Path path);

/// Acquires as soon as the pool has room. Throws if it never has.
Region acquire_when_free(const Runtime& runtime, const Request& request);

/// Skips other events. Nothing if none of that kind comes.
std::optional<Event> await_event(const Runtime& runtime, Event::Kind kind);

/// The whole region, by a get.
Bytes contents(Queue& queue, const Region& region);

/// Keeps puts of every form in flight over all of a region of at least 2 MiB until one fails, and returns
/// that error. Says "flooding" once some have landed.
std::error_code flood(const Runtime& runtime, const Region& region);

/// The allocations that this thread makes during `work`, in any library.
std::uint64_t allocations_in(const std::function<void()>& work);

/// A field such as "VmRSS:" of a file in /proc that counts in kB.
std::uint64_t proc_bytes(const std::string& text, const std::string& field);

}  // namespace weft::test
