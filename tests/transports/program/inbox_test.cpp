#include "transports/program/inbox.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <thread>

namespace weft::program {
namespace {

TEST(Inbox, KeepsEachSendersOrderAndLosesNothing) {
  constexpr std::uint32_t senders = 3;
  constexpr std::uint32_t each = 5000;
  const auto inbox = std::make_unique<Inbox>();
  std::vector<std::jthread> threads;
  for (std::uint32_t sender = 0; sender < senders; ++sender) {
    threads.emplace_back([&inbox, sender](const std::stop_token& stop) {
      for (std::array message{sender, 0U}; message[1] < each && !stop.stop_requested();) {
        inbox->push(std::as_bytes(std::span(message))) == WEFT_OK ? void(++message[1])
                                                                  : std::this_thread::yield();
      }
    });
  }

  std::array<std::uint32_t, senders> next{};
  std::array<std::byte, WEFT_MAX_MESSAGE> buffer{};
  std::size_t size = 0;
  for (std::uint32_t received = 0; received < senders * each; ++received) {
    std::array<std::uint32_t, 2> message{};
    ASSERT_EQ(inbox->pop(buffer.data(), 60'000'000'000, size), WEFT_OK);
    ASSERT_EQ(size, sizeof message);
    std::memcpy(message.data(), buffer.data(), size);
    ASSERT_EQ(message[1], next.at(message[0])++);
  }
  EXPECT_EQ(inbox->pop(buffer.data(), 0, size), WEFT_ERROR_TIMED_OUT);
}

}  // namespace
}  // namespace weft::program
