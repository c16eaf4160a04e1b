// weft.toml and the WEFT_* variables. docs/configuration.md lists the keys.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include <weft/types.hpp>

#include "base/log.hpp"

namespace weft::base {

enum class HugePages {
  prefer,   ///< hugetlb, else collapsed transparent huge pages, else small pages
  require,  ///< hugetlb, or the lease is refused
  never,
};

/// A `[[pool]]`: memory or storage of this host that weftd, or the embedded default, may lease out.
struct PoolConfig {
  std::string name{};
  std::uint64_t size_bytes = 0;    ///< zero: all of its device
  std::optional<unsigned> node{};  ///< the NUMA node that its leases are bound to
  std::string directory{};         ///< if set, leases are unnamed files there, as on tmpfs or hugetlbfs
  HugePages huge_pages = HugePages::prefer;
  bool persistent = false;  ///< its named regions outlast the agent, in `directory` or on the device
  std::string device{};     ///< a DAX or block device to carve leases from, or a file that stands for one
  std::string cxl{};        ///< a CXL memory device, by name or serial number, which yields `device`
  bool overwrite = false;   ///< whether the device may be taken over although it holds foreign data
  std::string tenant{};     ///< the one account that may lease from the device, and so may map it
  std::vector<std::string> trusted{};  ///< further accounts that may map the device
  bool block = false;                  ///< its leases are NVMe namespaces
  std::uint32_t block_bytes = 512;

  bool on_device() const noexcept { return !device.empty() || !cxl.empty(); }
  /// Whether a store holds its leases, which only an agent opens.
  bool stored() const noexcept { return persistent || on_device(); }
};

/// `[verbs]`. The times and rates are the cost model of docs/verbs.md.
struct VerbsConfig {
  std::chrono::nanoseconds work_request{100};
  std::chrono::nanoseconds message{2000};
  std::chrono::nanoseconds registration{30'000};
  std::uint64_t copy_bytes_per_s = std::uint64_t{8} << 30;
  std::uint64_t registration_bytes_per_s = std::uint64_t{16} << 30;
  bool extended = true;  ///< whether to post through `ibv_wr_*` where the adapter has it
};

/// `[fabric]`, which holds for native verbs too where that makes sense.
struct FabricConfig {
  std::string provider{};             ///< empty: FI_PROVIDER, else the best that enforces keys
  std::string address = "127.0.0.1";  ///< where this process serves what it exposes or shares
  std::vector<std::string> rails{};   ///< further such addresses
  bool one_sided = true;              ///< whether this process, as a server, hands out keys
  /// Blocks from this size up go one-sided, and smaller ones in messages. By default the provider decides.
  std::optional<std::uint64_t> one_sided_min_bytes{};
  /// Registers every buffer and uses virtual addresses and the provider's keys, as RDMA adapters demand,
  /// also where the provider would do without.
  bool strict_registration = false;

  std::vector<std::string> addresses() const {
    std::vector<std::string> all = rails;
    std::erase(all, address);
    all.insert(all.begin(), address);
    return all;
  }
};

/// `[nvme]`
struct NvmeConfig {
  enum class Transport { best, tcp, rdma };
  enum class Target { embedded, nvmet };

  // Of a holder.
  Transport transport = Transport::best;
  bool digests = false;
  // Of an agent.
  Target target = Target::embedded;
  std::optional<std::uint16_t> port{};
};

/// `[daemon]`
struct DaemonConfig {
  std::chrono::nanoseconds lease_term = std::chrono::seconds(30);
  std::uint64_t max_names = 65536;
  std::optional<std::uint64_t> quota_bytes{};  ///< for each account
};

struct Config {
  std::string file{};  ///< the file that was read, if any
  std::string service{};
  std::string ca_file{};
  std::string token_file{};
  std::string token{};  ///< WEFT_TOKEN, else what `token_file` holds
  std::optional<Path> transport{};
  std::chrono::nanoseconds timeout = std::chrono::seconds(5);
  LogLevel log_level = LogLevel::warning;
  FabricConfig fabric{};
  VerbsConfig verbs{};
  NvmeConfig nvme{};
  DaemonConfig daemon{};
  std::vector<PoolConfig> pools{};  ///< empty: one for each NUMA node
};

/// Reads `file` (else WEFT_CONFIG, else the first weft.toml in the usual places, else nothing), then lets
/// the WEFT_* variables override it. Throws Errc::bad_configuration, naming the line or the variable.
Config load_config(const std::string& file = {});

}  // namespace weft::base
