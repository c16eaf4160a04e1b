// The one value that crosses from the control plane to the data path.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/secret.hpp"

namespace weft::base {

enum class Rights : std::uint8_t { read = 1, read_write = 3 };

/// One way to a memory server or an NVMe target.
struct Rail {
  enum class Kind : std::uint8_t {
    local,     ///< `address` names an abstract Unix socket, over which memory can be mapped
    ip,        ///< `address` is HOST:PORT, or [HOST]:PORT, where a fabric session is set up
    nvme_tcp,  ///< likewise, where a target listens
    nvme_rdma,
  };

  Kind kind = Kind::local;
  std::string address;

  friend bool operator==(const Rail&, const Rail&) = default;
};

/// Where an NVMe target keeps a copy, and what a host must say to be let in.
struct Namespace {
  std::string subsystem{};  ///< its NQN
  std::uint32_t id = 0;
  std::string host{};  ///< the NQN that the subsystem admits
  std::string key{};   ///< the host's DH-HMAC-CHAP key, if it needs one
  std::string controller_key{};
  bool header_digests = false;
  bool data_digests = false;
  bool persistent = false;

  friend bool operator==(const Namespace&, const Namespace&) = default;
};

/// Where a copy lies in another vendor's CXL pool, which has no server and which a host sees as a DAX device.
struct DeviceRange {
  std::string pool{};
  std::string serial{};  ///< of the CXL device, if its agent gives one
  std::uint64_t offset = 0;

  friend bool operator==(const DeviceRange&, const DeviceRange&) = default;
};

/// Why a server has to see every write, so that the memory is neither mapped nor written one-sided.
enum class Ordering : std::uint8_t { none, moving, mirrored };

/// One server's copy of an extent.
struct Copy {
  std::uint64_t server = 0;  ///< random, and new each time that a server starts
  std::string host;          ///< the server's host_identity()
  std::vector<Rail> rails;
  bool guarded = false;  ///< it has no local rail because this holder is not trusted with the device
  std::optional<Namespace> space{};  ///< of a block region
  std::optional<DeviceRange> device{};
  Ordering ordering = Ordering::none;

  friend bool operator==(const Copy&, const Copy&) = default;
};

/// A range of the region. The extents of a descriptor are in order and cover the region exactly.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size_bytes = 0;
  std::vector<Copy> copies;

  friend bool operator==(const Extent&, const Extent&) = default;
};

struct Descriptor {
  static constexpr unsigned version = 1;

  std::uint64_t epoch = 1;  ///< rises when the extents change; a server refuses any but its own
  std::uint64_t size_bytes = 0;
  Rights rights = Rights::read;
  Token token;
  std::vector<Extent> extents;
  /// The holder's key on InfiniBand, without the bit for membership; zero if none.
  std::uint16_t partition = 0;

  friend bool operator==(const Descriptor&, const Descriptor&) = default;
};

/// One line of JSON with Redfish-style property names. It holds the token, so it is a secret.
std::string to_text(const Descriptor& descriptor);

/// Throws Errc::malformed, or Errc::unsupported for a newer version. Rails of unknown kinds are left out.
Descriptor parse_descriptor(std::string_view text);

}  // namespace weft::base
