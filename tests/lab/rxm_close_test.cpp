// Closing a connection of libfabric's verbs;ofi_rxm while the adapter holds messages that nobody has read.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "tests/support/fabric.hpp"
#include "tests/support/wait.hpp"
#include "transports/fabric/receivers.hpp"
#include "transports/mapped/mapping.hpp"

namespace weft::test {
namespace {

class Side {
 public:
  Side() = default;
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  ~Side() {
    endpoint_.halt();
    receivers_.unregister();
  }

  fabric::Endpoint& endpoint() { return endpoint_; }

  /// How many of what it posted have ended well since the last call.
  std::size_t completed() {
    std::array<fabric::Completion, fabric::Endpoint::max_completions> all;
    const auto taken = std::span(all).first(endpoint_.poll(all));
    return std::ranges::count(taken, false, &fabric::Completion::failed);
  }

  /// Ends when the other's adapter has the message. `other` makes no progress once the two are connected.
  void deliver_to(Side& other) {
    const fi_addr_t peer = endpoint_.insert(other.endpoint_.name());
    ASSERT_TRUE(eventually([&] {
      other.endpoint_.progress();
      endpoint_.progress();
      return endpoint_.greet(peer, 1) == 0;
    }));
    ASSERT_TRUE(eventually([&] { return other.completed() == 1; }));
    ASSERT_EQ(fi_send(endpoint_.raw(), message_.data(), 64, registration_.descriptor(), peer, &sending_), 0);
    ASSERT_TRUE(eventually([&] { return completed() == 1; }));
  }

 private:
  mapped::Mapping frames_ = mapped::Mapping::anonymous(4 * program::wire::frame_bytes);
  mapped::Mapping message_ = mapped::Mapping::anonymous(4096);
  fabric::Context sending_;
  fabric::Endpoint endpoint_{"verbs;ofi_rxm", "127.0.0.1", false, fabric::Waiting::by_polling};
  fabric::Receivers receivers_{endpoint_, frames_.bytes()};
  fabric::Registration registration_ = endpoint_.register_buffers(message_.bytes());
};

// The adapter's completion queues are too short for libfabric's default number of peers.
class UnreadMessage : ScopedEnvironment, public testing::Test {
 protected:
  UnreadMessage() : ScopedEnvironment(Environment{{"FI_UNIVERSE_SIZE", "16"}}) {}

  Side sender;
};

TEST_F(UnreadMessage, AnEndpointThatRemovesItsSenderServesTheNext) {
  Side receiver;
  const fi_addr_t peer = receiver.endpoint().insert(sender.endpoint().name());
  ASSERT_NO_FATAL_FAILURE(sender.deliver_to(receiver));
  receiver.endpoint().remove(peer);
  EXPECT_EQ(receiver.completed(), 1U);

  Side next;
  ASSERT_NO_FATAL_FAILURE(next.deliver_to(receiver));
  EXPECT_TRUE(eventually([&] { return receiver.completed() == 1; }));
}

TEST_F(UnreadMessage, ItsEndpointCanBeClosed) {
  Side receiver;
  ASSERT_NO_FATAL_FAILURE(sender.deliver_to(receiver));
  receiver.endpoint().halt();
  EXPECT_EQ(receiver.endpoint().raw(), nullptr);
}

}  // namespace
}  // namespace weft::test
