// Assertions on weft's errors and on bytes, and children that make assertions of their own.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <iostream>
#include <random>
#include <span>
#include <weft/weft.hpp>

#include "tests/support/process.hpp"

#define EXPECT_OK(error) EXPECT_TRUE(::weft::test::succeeded(error))
#define ASSERT_OK(error) ASSERT_TRUE(::weft::test::succeeded(error))
#define EXPECT_ERROR(error, name) EXPECT_TRUE(::weft::test::failed_with(error, {::weft::Errc::name}))

namespace weft::test {

using Bytes = std::vector<std::byte>;
using Verdict = testing::AssertionResult;

inline Verdict succeeded(std::error_code error) {
  return error ? testing::AssertionFailure() << error.message() : testing::AssertionSuccess();
}

inline Verdict failed_with(std::error_code error, const std::vector<Errc>& allowed) {
  for (const Errc code : allowed) {
    if (error == code) return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "got \"" << error.message() << "\" for \""
                                     << make_error_code(allowed.at(0)).message() << '"';
}

/// What a set-up call throws; no error if it succeeds.
template <class Call>
std::error_code error_of(Call&& call, std::string* sentence = nullptr) {
  try {
    call();
    return {};
  } catch (const Error& error) {
    if (sentence != nullptr) *sentence = error.what();
    return error.code();
  }
}

inline Verdict same_bytes(std::span<const std::byte> actual, std::span<const std::byte> expected) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " bytes for " << expected.size();
  }
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0) {
    return testing::AssertionSuccess();
  }
  const auto at = std::mismatch(actual.begin(), actual.end(), expected.begin()).first - actual.begin();
  return testing::AssertionFailure() << "byte " << at << " of " << actual.size() << " is "
                                     << static_cast<int>(actual[at]) << ", not "
                                     << static_cast<int>(expected[at]);
}

inline Verdict all_zero(std::span<const std::byte> bytes) { return same_bytes(bytes, Bytes(bytes.size())); }

inline void copy(std::span<std::byte> to, std::span<const std::byte> from) {
  if (!from.empty()) std::memcpy(to.data(), from.data(), from.size());
}

/// Bytes that depend on the seed. Their period is prime, so a block that lands in the wrong place shows.
inline void fill(std::span<std::byte> bytes, std::uint64_t seed) {
  static const Bytes period = [] {
    Bytes drawn(100'003);
    std::minstd_rand random;
    for (std::byte& byte : drawn) byte = static_cast<std::byte>(random() >> 8);
    return drawn;
  }();
  for (std::size_t from = seed * 7919 % period.size(); !bytes.empty(); from = 0) {
    const std::size_t size = std::min(bytes.size(), period.size() - from);
    copy(bytes, std::span(period).subspan(from, size));
    bytes = bytes.subspan(size);
  }
}

inline Bytes noise(std::size_t size, std::uint64_t seed) {
  Bytes bytes(size);
  fill(bytes, seed);
  return bytes;
}

template <class T>
std::span<std::byte> bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

template <class T = std::uint64_t>
T peek(std::span<const std::byte> memory, std::uint64_t offset) {
  T value{};
  copy(bytes_of(value), memory.subspan(offset, sizeof(T)));
  return value;
}

template <class T = std::uint64_t>
void poke(std::span<std::byte> memory, std::uint64_t offset, std::type_identity_t<T> value) {
  copy(memory.subspan(offset), bytes_of(value));
}

inline std::span<std::byte> memory_of(const Region& mappable) { return {mappable.data(), mappable.size()}; }

/// Submits, and takes completions until no operation is left. They come back in the order of their tags.
inline std::vector<Completion> finish_all(Queue& queue) {
  queue.submit();
  std::vector<Completion> all, some(64);
  while (const std::size_t count = queue.reap(some, 1)) all.insert(all.end(), &some[0], &some[0] + count);
  std::sort(all.begin(), all.end(),
            [](const Completion& a, const Completion& b) { return a.tag() < b.tag(); });
  return all;
}

/// What the queue's counts grow by during `work`.
template <class Work>
QueueStats cost_of(Queue& queue, Work&& work) {
  const QueueStats before = queue.stats();
  work();
  QueueStats cost = queue.stats();
  cost.messages -= before.messages;
  cost.one_sided -= before.one_sided;
  cost.round_trips -= before.round_trips;
  cost.doorbells -= before.doorbells;
  cost.wire_bytes -= before.wire_bytes;
  return cost;
}

/// Runs `body` in a forked child, which exits with 1 if one of its assertions fails. A child that opens
/// a runtime is best started before its parent has one: ThreadSanitizer allows it no threads otherwise.
inline Process child(const std::function<void()>& body) {
  return Process::fork([&] {
    body();
    std::fflush(stdout);
    return testing::Test::HasFailure() ? 1 : 0;
  });
}

/// The child's ends of Process::read_line and Process::write.
inline void say(const std::string& line) { std::cout << line << std::endl; }
inline std::string hear() {
  std::string line;
  std::getline(std::cin, line);
  return line;
}

inline Verdict passes(Process& process) {
  const Result result = process.finish();
  if (result.status == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << result.status << '\n' << result.out << result.err;
}
inline Verdict passes(Process&& process) { return passes(process); }

}  // namespace weft::test
