// What a server's adapter does for a client whose own checks are bypassed.
#include <gmock/gmock.h>

#include "control/client/client.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fabric.hpp"
#include "tests/transports/server/raw_client.hpp"
#include "transports/fabric/responder.hpp"
#include "transports/link/rails.hpp"
#include "transports/tether/monitor.hpp"
#include "transports/verbs/session.hpp"

namespace weft::test {
namespace {

using program::Task;
using tether::Attachments;
using tether::Message;

/// One runtime's worth of the verbs path, which takes any task.
class Client {
 public:
  std::unique_ptr<Attachments> attach(const base::Descriptor& descriptor) {
    Message request{.flags = Message::writable, .epoch = descriptor.epoch, .token = descriptor.token};
    request.provider.set(verbs::provider);
    const base::Copy& copy = descriptor.extents.at(0).copies.at(0);
    const std::array tethers{monitor_.tether(copy.server, copy.rails.back())};
    tether::Parcel reply;
    auto held = std::make_unique<Attachments>(
        tethers, request, patience, [](auto&&...) {}, reply);
    const auto open = [this](link::Link& link) {
      return std::make_unique<verbs::Session>(link, base::VerbsConfig{}, domains_, pins_);
    };
    if (!rails_) rails_.emplace(*held, open, context_);
    return held;
  }

  /// In this order, and in one list unless they go `singly`.
  std::vector<base::Status> run(std::vector<Task> tasks, bool singly = false) {
    for (Task& task : tasks) {
      rails_->start(task);
      if (singly) rails_->flush();
    }
    std::size_t ended = 0;
    EXPECT_TRUE(eventually([&] {
      for (rails_->poll(); !context_.ended.empty(); ++ended) context_.ended.pop();
      return ended == tasks.size();
    }));
    std::vector<base::Status> statuses;
    statuses.reserve(tasks.size());
    for (const Task& task : tasks) statuses.push_back(task.status);
    return statuses;
  }

 private:
  tether::Monitor monitor_;
  verbs::Domains domains_;
  link::PinTable pins_;
  link::Context context_{patience};
  std::optional<link::Rails> rails_;
};

Task transfer(weft_op_kind kind, const Attachments& region, std::uint64_t offset, std::uint64_t& word) {
  Task task({.kind = kind}, 0);
  task.attachments = &region;
  task.write = kind == WEFT_OP_PUT;
  task.offset = offset;
  task.buffer = reinterpret_cast<std::byte*>(&word);
  task.size = sizeof word;
  return task;
}

Task add_one(const Attachments& region, std::uint64_t offset) {
  Task task({.kind = WEFT_OP_ATOMIC, .atomic = WEFT_ATOMIC_ADD, .operand = 1}, 0);
  task.attachments = &region;
  task.write = true;
  task.offset = offset;
  return task;
}

class Keys : public testing::Test {
 protected:
  static constexpr std::uint64_t size = 4000;

  Keys() {
    fabric.add_agent();
    leases = control::connect_to_service(
        {.service = fabric.url(), .ca_file = fabric.ca_file(), .token = fabric.token(), .timeout = patience},
        [](const auto&...) {});
  }

  Fabric fabric;
  std::unique_ptr<control::Client> leases;
  std::uint64_t seven = 7, first = 0, second = 0;
};

TEST_F(Keys, ARefusedTransferFailsAloneAndTheOthersGoAgainExactlyOnce) {
  Client client;
  const auto good = client.attach(leases->acquire({.size_bytes = size, .name = "good"}).descriptor);
  const auto reader = client.attach(leases->attach("good", base::Rights::read).descriptor);
  for (const Task& bad :
       {transfer(WEFT_OP_PUT, *good, size - 7, seven), transfer(WEFT_OP_GET, *good, size, first),
        transfer(WEFT_OP_PUT, *reader, 24, seven)}) {
    EXPECT_THAT(client.run({transfer(WEFT_OP_PUT, *good, 0, seven), bad, add_one(*good, 8),
                            transfer(WEFT_OP_PUT, *good, 16, seven)}),
                testing::ElementsAre(WEFT_OK, WEFT_ERROR_DENIED, WEFT_OK, WEFT_OK));
  }
  std::uint64_t last = 1;
  client.run({transfer(WEFT_OP_GET, *reader, 8, first), transfer(WEFT_OP_GET, *reader, 24, second),
              transfer(WEFT_OP_GET, *reader, size - 8, last)});
  EXPECT_EQ(std::tie(first, second, last), std::tuple(3U, 0U, 0U));
}

TEST_F(Keys, AnAtomicThatLosesItsAnswerToARefusalIsNotCalledDenied) {
  Client client;
  const auto region = client.attach(leases->acquire({.size_bytes = size}).descriptor);
  ASSERT_THAT(client.run({add_one(*region, 8)}), testing::Each(WEFT_OK));
  fabric.agent().freeze();
  EXPECT_THAT(client.run({add_one(*region, 8), transfer(WEFT_OP_GET, *region, size, first)}, true),
              testing::ElementsAre(WEFT_ERROR_PEER_LOST, WEFT_ERROR_DENIED));
  fabric.agent().thaw();
}

TEST_F(Keys, OneClientsKeyIsUselessOnAnothersConnection) {
  Client owner, stranger;
  const auto owned = owner.attach(leases->acquire({.size_bytes = size}).descriptor);
  const auto own = stranger.attach(leases->acquire({.size_bytes = size}).descriptor);
  EXPECT_THAT(
      stranger.run({transfer(WEFT_OP_PUT, *owned, 0, seven), transfer(WEFT_OP_GET, *owned, 0, first)}),
      testing::Each(WEFT_ERROR_DENIED));
  EXPECT_THAT(owner.run({transfer(WEFT_OP_GET, *owned, 0, first)}), testing::Each(WEFT_OK));
  EXPECT_EQ(first, 0U);
}

TEST_F(Keys, EndingALeaseTakesItsKeyFromTheAdapter) {
  Client client;
  const control::Lease kept = leases->acquire({.size_bytes = size, .name = "kept"});
  const control::Lease ending = leases->attach("kept", base::Rights::read_write);
  const auto lasting = client.attach(kept.descriptor);
  const auto ended = client.attach(ending.descriptor);
  ASSERT_THAT(client.run({transfer(WEFT_OP_PUT, *ended, 0, seven)}), testing::Each(WEFT_OK));
  const auto registered = [&] {
    const std::string listing = run({{"rdma", "resource", "show", "mr"}}).out;
    std::size_t count = 0;
    for (std::size_t at = 0; (at = listing.find("mrlen 4000 ", at)) != std::string::npos; ++at) ++count;
    return count;
  };
  EXPECT_EQ(registered(), 2U) << "each lease has a memory region of its own";
  leases->release(ending.id);
  EXPECT_TRUE(eventually([&] { return registered() == 1; }));
  EXPECT_THAT(
      client.run({transfer(WEFT_OP_PUT, *ended, 8, seven), transfer(WEFT_OP_GET, *lasting, 8, first)}),
      testing::ElementsAre(WEFT_ERROR_LEASE_ENDED, WEFT_OK));
  EXPECT_EQ(first, 0U);
}

// The adapter's completion queues are too short for libfabric's default number of peers.
class LibfabricKeys : ScopedEnvironment, public Keys {
 protected:
  static constexpr const char* provider = "verbs;ofi_rxm";

  LibfabricKeys() : ScopedEnvironment(Environment{{"FI_UNIVERSE_SIZE", "16"}}) {}
};

TEST_F(LibfabricKeys, AnAgentGivesEachHolderItsOwn) {
  RawClient writer(leases->acquire({.size_bytes = size, .name = "both"}).descriptor, base::Rail::Kind::ip);
  RawClient reader(leases->attach("both", base::Rights::read).descriptor, base::Rail::Kind::ip);
  writer.provider = reader.provider = provider;
  const Message writers = writer.call(writer.attach_request()).message;
  const Message readers = reader.call(reader.attach_request()).message;
  ASSERT_NE(writers.flags & readers.flags & Message::keyed, 0) << readers.text.get();
  EXPECT_NE(writers.key, readers.key);
}

TEST_F(LibfabricKeys, AServerGivesNoneFromTheRegistrationCache) {
  const mapped::Mapping bytes = mapped::Mapping::anonymous(size);
  fabric::Responder server(provider, "127.0.0.1", {});
  const link::Key key = server.open_key({.base = bytes.data(), .bounds = {.size = size}}, {});
  EXPECT_EQ(key.registration, nullptr);
  EXPECT_THAT(key.refusal, testing::HasSubstr("FI_MR_CACHE_MAX_COUNT=0"));
}

}  // namespace
}  // namespace weft::test
