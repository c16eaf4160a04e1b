// What a real weftd does for a client whose own checks are bypassed.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <weft/weft.hpp>

#include "control/client/client.hpp"
#include "tests/support/fabric.hpp"
#include "tests/transports/server/raw_client.hpp"
#include "transports/mapped/mapping.hpp"

namespace weft::test {
namespace {

using base::Rail;
using program::Code;
using program::Step;
using testing::Each;

class UntrustedClient : public testing::Test {
 protected:
  // Less than the page that holds it, so that a stray byte has somewhere to land where the test sees it.
  static constexpr std::uint64_t size = 4000;

  UntrustedClient() {
    fabric.add_agent();
    leases = control::connect_to_service(
        {.service = fabric.url(), .ca_file = fabric.ca_file(), .token = fabric.token()},
        [](const auto&...) {});
    owner = leases->acquire({.size_bytes = size, .name = "target"});
    window = map(owner.descriptor);
  }

  static tether::Parcel attach_mapped(const base::Descriptor& descriptor) {
    RawClient client(descriptor, Rail::Kind::local);
    return client.call(client.attach_request(tether::Message::map));
  }
  static mapped::Mapping map(const base::Descriptor& descriptor) {
    return mapped::Mapping::of_file(attach_mapped(descriptor).fd.get(), false);
  }
  base::Descriptor reader() { return leases->attach("target", base::Rights::read).descriptor; }

  static bool write_succeeds(const base::Descriptor& descriptor, std::uint64_t offset,
                             std::uint64_t key_error = 0) {
    std::vector<std::byte> bytes(8, RawRequest::filler);
    RawClient client(descriptor, Rail::Kind::ip);
    client.connect();
    client.start_write(offset, bytes, key_error);
    return client.finish_write();
  }

  Fabric fabric;
  std::unique_ptr<control::Client> leases;
  control::Lease owner;
  mapped::Mapping window;
};

TEST_F(UntrustedClient, ProgramsGetTheErrorsThatTheClientWouldHaveGiven) {
  RawClient client(owner.descriptor, Rail::Kind::ip);
  client.connect();
  EXPECT_EQ(client.ask(RawRequest().contiguous(true, size - 7, 8)), WEFT_ERROR_OUT_OF_RANGE);
  EXPECT_EQ(client.ask(RawRequest().contiguous(false, UINT64_MAX - 3, 8)), WEFT_ERROR_OUT_OF_RANGE);
  EXPECT_EQ(client.ask(RawRequest().strided(true, 0, 16, 8, {2, size - 7})), WEFT_ERROR_OUT_OF_RANGE);
  EXPECT_EQ(client.ask(RawRequest().strided(true, 0, 16, 8, {3, 1ULL << 63})), WEFT_ERROR_OVERFLOW);
  EXPECT_EQ(client.ask(RawRequest().piece(true, 0, 8, {size, 8})), WEFT_ERROR_OUT_OF_RANGE);
  EXPECT_EQ(client.ask(RawRequest().piece(true, 8, 8, {UINT64_MAX - 7, 8})), WEFT_ERROR_OVERFLOW);
  EXPECT_EQ(client.ask(RawRequest().atomic(size, WEFT_ATOMIC_ADD)), WEFT_ERROR_OUT_OF_RANGE);
  EXPECT_EQ(client.ask(RawRequest().atomic(4, WEFT_ATOMIC_ADD)), WEFT_ERROR_MISALIGNED);
  const Step load{.code = Code::load, .type = 8, .result = 1};
  const Step store{
      .code = Code::store, .type = 8, .flags = Step::loaded_offset, .value_a = 1, .a = size, .b = 1};
  EXPECT_EQ(client.ask(RawRequest().chain({load, store})), WEFT_ERROR_BAD_POINTER);
  EXPECT_THAT(window.bytes(), Each(std::byte{0}));

  EXPECT_EQ(client.ask(RawRequest().contiguous(true, size - 8, 8)), WEFT_OK);
  EXPECT_EQ(window.bytes()[size - 1], RawRequest::filler);
}

TEST_F(UntrustedClient, AReadOnlyHolderCannotWriteByAnyProgram) {
  RawClient client(reader(), Rail::Kind::ip);
  client.connect();
  EXPECT_EQ(client.ask(RawRequest().contiguous(true, 0, 8)), WEFT_ERROR_READ_ONLY);
  EXPECT_EQ(client.ask(RawRequest().strided(true, 0, 16, 8, {2, 64})), WEFT_ERROR_READ_ONLY);
  EXPECT_EQ(client.ask(RawRequest().atomic(0, WEFT_ATOMIC_ADD)), WEFT_ERROR_READ_ONLY);
  EXPECT_EQ(client.ask(RawRequest().chain({{.code = Code::store, .type = 8, .b = 1}})), WEFT_ERROR_READ_ONLY);
  EXPECT_EQ(client.ask(RawRequest().atomic(0, WEFT_ATOMIC_LOAD)), WEFT_OK);
  EXPECT_THAT(window.bytes(), Each(std::byte{0}));
}

TEST_F(UntrustedClient, AOneSidedWriteFailsPastTheEndWithoutTheRightOrWithAWrongKey) {
  EXPECT_FALSE(write_succeeds(owner.descriptor, size - 7));
  EXPECT_FALSE(write_succeeds(reader(), 0));
  EXPECT_FALSE(write_succeeds(owner.descriptor, 0, 1));
  EXPECT_THAT(window.bytes(), Each(std::byte{0}));

  EXPECT_TRUE(write_succeeds(owner.descriptor, size - 8));
  EXPECT_EQ(window.bytes()[size - 1], RawRequest::filler);
}

TEST_F(UntrustedClient, AMappingHolderCanNeitherResizeTheMemoryNorWriteWithoutTheRight) {
  const tether::Parcel writer = attach_mapped(owner.descriptor);
  ASSERT_TRUE(writer.fd);
  EXPECT_NE(ftruncate(writer.fd.get(), 0), 0);
  EXPECT_NE(fcntl(writer.fd.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE), 0);

  const tether::Parcel parcel = attach_mapped(reader());
  const int fd = parcel.fd.get();
  EXPECT_THROW(mapped::Mapping::of_file(fd, true), Error);
  EXPECT_NE(mprotect(mapped::Mapping::of_file(fd, false).data(), size, PROT_READ | PROT_WRITE), 0);
  EXPECT_LT(pwrite(fd, "x", 1, 0), 0);
  struct stat file {};
  ASSERT_EQ(fstat(fd, &file), 0);
  EXPECT_EQ(file.st_mode & ALLPERMS, S_IRUSR) << "or another user could reopen it for writing through /proc";
}

TEST_F(UntrustedClient, AWrongTokenOrAStaleEpochOpensNothing) {
  RawClient client(owner.descriptor, Rail::Kind::local);
  tether::Message request = client.attach_request(tether::Message::map);
  request.token.bytes[0] ^= 1;
  EXPECT_EQ(client.call(request).message.status, WEFT_ERROR_LEASE_ENDED);
  EXPECT_EQ(client.call({.kind = tether::Kind::open_session}).message.status, WEFT_ERROR_LEASE_ENDED);

  request = client.attach_request(tether::Message::map);
  ++request.epoch;
  const tether::Parcel reply = client.call(request);
  EXPECT_EQ(reply.message.status, WEFT_ERROR_STALE_EPOCH);
  EXPECT_FALSE(reply.fd);
}

TEST_F(UntrustedClient, AClientCannotChooseAProviderThatEnforcesNoKeys) {
  RawClient client(owner.descriptor, Rail::Kind::ip);
  client.provider = "shm";
  const tether::Message reply = client.call(client.attach_request()).message;
  EXPECT_EQ(reply.status, WEFT_ERROR_NO_PATH);
  EXPECT_THAT(std::string(reply.text.get()), testing::HasSubstr("does not enforce keys"));
}

TEST_F(UntrustedClient, AClientCannotTakeAnothersFabricAddress) {
  RawClient victim(owner.descriptor, Rail::Kind::ip);
  victim.connect();
  RawClient other(owner.descriptor, Rail::Kind::ip);
  other.connect();
  tether::Message request{.kind = tether::Kind::open_session, .link = 1};
  request.text.set(victim.name() + "padding");
  EXPECT_NE(other.call(request).message.status, WEFT_OK);
  EXPECT_EQ(victim.ask(RawRequest().contiguous(false, 0, 8)), WEFT_OK);
}

TEST_F(UntrustedClient, AServerCanRefuseAllKeys) {
  fabric.add_agent({.pool = "strict", .config = "[fabric]\none_sided = false"});
  const auto runtime = Runtime::open({.service = fabric.url(),
                                      .ca_file = fabric.ca_file(),
                                      .token = fabric.token(),
                                      .transport = Path::fabric});
  const Region region = runtime.acquire({.size = 1_MiB, .pool = "strict"});
  RawClient client(base::parse_descriptor(region.ticket()), Rail::Kind::ip);
  EXPECT_EQ(client.call(client.attach_request()).message.flags, tether::Message::writable);

  Queue queue = runtime.queue();
  const std::vector<std::byte> bytes(1_MiB, RawRequest::filler);
  std::vector<std::byte> buffer(1_MiB);
  ASSERT_FALSE(queue.put(region, 0, bytes));
  ASSERT_FALSE(queue.get(region, 0, buffer));
  EXPECT_EQ(buffer, bytes);
  EXPECT_EQ(queue.stats().one_sided, 0U);
}

TEST_F(UntrustedClient, ASessionThatWasReplacedAppliesNothing) {
  constexpr std::uint64_t link = 7;
  RawClient old(owner.descriptor, Rail::Kind::ip);
  old.connect(link);
  RawClient fresh(owner.descriptor, Rail::Kind::ip);
  fresh.connect(link);

  fresh.forge(RawRequest().contiguous(true, 0, 8), old.session());
  ASSERT_EQ(fresh.ask(RawRequest().contiguous(false, 0, 8)), WEFT_OK);
  EXPECT_THAT(window.bytes(), Each(std::byte{0}));
}

TEST_F(UntrustedClient, EndingTheLeaseStopsAOneSidedWriteThatIsHalfWay) {
  constexpr std::size_t large = std::size_t{64} << 20;
  const control::Lease lease = leases->acquire({.size_bytes = large, .name = "large"});
  const mapped::Mapping watched = map(lease.descriptor);
  const auto landed = [&](std::size_t at) {
    return *static_cast<const volatile char*>(static_cast<void*>(watched.data() + at)) != 0;
  };

  // Far more than the sockets hold, and the client then stops making progress.
  std::vector<std::byte> bytes(large, RawRequest::filler);
  RawClient client(lease.descriptor, Rail::Kind::ip);
  client.connect();
  std::byte zero{};
  client.start_write(0, {&zero, 1});
  ASSERT_TRUE(client.finish_write());
  // A server that keeps pace would take it all within the one call.
  fabric.agent().freeze();
  client.start_write(0, bytes);
  fabric.agent().thaw();
  ASSERT_TRUE(eventually([&] { return landed(0); }));
  ASSERT_FALSE(landed(large - 1));

  leases->release_name("large");
  EXPECT_FALSE(client.finish_write());
  EXPECT_FALSE(landed(large - 1));
  EXPECT_TRUE(fabric.agent().process().running());
}

TEST_F(UntrustedClient, GarbageOnATetherEndsOnlyThatTether) {
  const base::Fd socket = tether::Address(owner.descriptor.extents[0].copies[0].rails.at(0)).dial();
  const std::string garbage(sizeof(tether::Message), 'x');
  ASSERT_EQ(write(socket.get(), garbage.data(), garbage.size()), std::ssize(garbage));
  char byte = 0;
  EXPECT_TRUE(eventually([&] { return read(socket.get(), &byte, 1) == 0; }));
  EXPECT_TRUE(attach_mapped(owner.descriptor).fd);
}

}  // namespace
}  // namespace weft::test
