// Work that is handed to another thread.
#include "transports/errands.hpp"

#include <gtest/gtest.h>

#include <optional>

#include "tests/support/readable.hpp"
#include "tests/support/wait.hpp"

namespace weft::test {
namespace {

struct Refusal : std::exception {
  std::shared_ptr<int> witness = std::make_shared<int>();
};

TEST(Errands, WhatOneThrowsEndsWithTheAskersHandler) {
  Background thread;
  Errands errands(thread);
  auto ended = std::async(std::launch::async, [&] {
    std::optional<std::weak_ptr<int>> caught;
    try {
      errands.ask([] { throw Refusal(); });
    } catch (const Refusal& refusal) {
      caught = refusal.witness;
    }
    return caught && caught->expired();
  });
  ASSERT_TRUE(readable(thread.bell().fd(), patience));
  // Holds this thread in `run`, with both errands, until the asker has looked.
  errands.post([&] { ended.wait(); });
  errands.run();
  EXPECT_TRUE(ended.get());
}

}  // namespace
}  // namespace weft::test
