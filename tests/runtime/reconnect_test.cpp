// A region outlives the loss of its tether, as long as its server does.
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <weft/weft.hpp>

#include "base/descriptor.hpp"
#include "tests/support/fabric.hpp"

namespace weft::test {
namespace {

// Ends this process's connection to the region's server as a long partition would.
bool break_tether(const Region& region) {
  const std::string address =
      base::parse_descriptor(region.ticket()).extents.at(0).copies.at(0).rails.back().address;
  const int port = std::stoi(address.substr(address.rfind(':') + 1));
  for (int fd = 0; fd < 1024; ++fd) {
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    if (getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size) == 0 && peer.sin_family == AF_INET &&
        ntohs(peer.sin_port) == port) {
      return shutdown(fd, SHUT_RDWR) == 0;
    }
  }
  return false;
}

TEST(Reconnect, ARegionKeepsItsBytesAcrossABrokenTether) {
  Fabric fabric;
  fabric.add_agent();
  const auto runtime = Runtime::open({.service = fabric.url(),
                                      .ca_file = fabric.ca_file(),
                                      .token = fabric.token(),
                                      .transport = Path::fabric});
  const Region region = runtime.acquire({.size = 1_MiB});
  Queue queue = runtime.queue();
  const std::vector<std::byte> bytes(1_MiB, std::byte{7});
  ASSERT_FALSE(queue.put(region, 0, bytes));

  const auto next_kind = [&] { return runtime.next_event(patience).value().kind; };
  ASSERT_TRUE(break_tether(region));
  EXPECT_EQ(next_kind(), Event::Kind::peer_gone);

  std::vector<std::byte> buffer(1_MiB);
  ASSERT_FALSE(queue.get(region, 0, buffer));
  EXPECT_EQ(buffer, bytes);
  EXPECT_EQ(queue.stats().one_sided, 2U) << "the new tether brings a new key";
  EXPECT_EQ(next_kind(), Event::Kind::path_changed);
}

}  // namespace
}  // namespace weft::test
