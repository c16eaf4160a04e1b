// The embedded target in the test's own process, with one volume and a lease on it.
#pragma once

#include <gmock/gmock.h>

#include "tests/transports/nvme/relay.hpp"
#include "transports/nvme/target/open.hpp"

namespace weft::test {

using nvme::Code;
using nvme::pdu::Type;
using testing::HasSubstr;

struct TargetRig {
  static constexpr std::uint64_t size = 4_MiB;

  explicit TargetRig(bool keys = false) : server(nvme::open_block_server({}, keys, rails)) {}

  base::Descriptor grant(base::Rights rights = base::Rights::read_write) {
    return server->grant(volume, {.rights = rights, .lease = std::to_string(++leases)});
  }
  static const base::Namespace& names_of(const base::Descriptor& of) {
    return of.extents.at(0).copies.at(0).space.value();
  }
  const base::Namespace& names() const { return names_of(lease); }

  NvmeTarget target(const std::string& address = {}) const {
    return {.address = address.empty() ? rails.at(0).address : address,
            .nqn = names().subsystem,
            .host_nqn = names().host,
            .key = names().key};
  }

  /// By a host of its own.
  Bytes contents() const {
    const Runtime runtime = Runtime::open({.timeout = patience});
    Bytes bytes(size);
    EXPECT_OK(runtime.queue().get(runtime.connect(target()), 0, bytes));
    return bytes;
  }

  std::vector<base::Rail> rails;
  const std::unique_ptr<base::MemorySource> server;
  const base::ChunkId volume = server->create({.name = "test", .block = true}, size, [] {});
  unsigned leases = 0;
  const base::Descriptor lease = grant();
};

}  // namespace weft::test
