// weft.toml and the WEFT_* variables. docs/configuration.md lists the keys.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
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
  std::string tenant{};     ///< the one tenant that may lease from the device, and so may map it
  std::vector<std::string> trusted{};  ///< further tenants that may map the device
  bool block = false;                  ///< its leases are NVMe namespaces
  std::uint32_t block_bytes = 512;
  std::string health_file{};    ///< while it is there and not empty, the agent reports the pool as degraded
  std::string power_command{};  ///< run with `on` or `off` and the pool's name
  bool mappable = true;  ///< false for a chunk that no other process will map, and that so needs no file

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

/// `[provider]`: how processes exchange messages.
struct ProviderConfig {
  static constexpr std::uint64_t min_ring_bytes = 64 << 10;
  static constexpr std::uint64_t max_ring_bytes = 64 << 20;

  std::string interface {};  ///< whose address stands in for `fabric.address`
  std::string pool{};        ///< of the service, for rings; empty: this process's own memory
  std::uint64_t ring_bytes = 128 << 10;
  std::uint64_t unexpected_bytes = 64 << 20;
  std::optional<bool> single_copy{};  ///< by default where it turns out faster
  bool stats = false;
};

/// How the composer chooses among the pools that would do.
enum class PoolPolicy { nearest, best_fit, spread, pack };

/// Both take the names as people type them. The first throws Errc::invalid_argument, with the choices.
PoolPolicy parse_pool_policy(std::string_view text);
std::string_view name_of(PoolPolicy policy) noexcept;

/// `[daemon]`
struct DaemonConfig {
  std::chrono::nanoseconds lease_term = std::chrono::seconds(30);
  std::uint64_t max_names = 65536;
  std::optional<std::uint64_t> quota_bytes{};  ///< of each kind, for a tenant that has none of its own
  PoolPolicy policy = PoolPolicy::pack;
  std::vector<std::string> sunfish{};      ///< the addresses that may have the reference's habits
  std::vector<std::string> subscribers{};  ///< where events may be sent: HOST, or HOST:PORT
  std::string database{};                  ///< PostgreSQL's address; empty: SQLite
  /// How long a pool that can be powered down stays on with no lease.
  std::optional<std::chrono::nanoseconds> power_down_after{};
  std::vector<std::string> power_down_foreign{};  ///< other vendors' pools that may be
};

/// `[foreign]`: what other vendors' agents need to know of this host, and it of their pools.
struct ForeignConfig {
  std::string system{};                      ///< what their trees call this host
  std::map<std::string, std::string> dax{};  ///< the device that shows each CXL pool here
};

/// `[infiniband]`: the agent of a subnet, on the host of its OpenSM.
struct InfinibandConfig {
  std::string name = "ib";
  std::string partitions_file{};
  std::string opensm_pid_file{};
  std::string hosts_file{};            ///< names each port's host; empty: the adapters' own descriptions do
  std::vector<std::string> servers{};  ///< full members, beside the hosts that serve pools
  std::string adapter{};               ///< empty: the first with an active port
  unsigned port = 0;
  std::chrono::nanoseconds sweep = std::chrono::seconds(10);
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
  ProviderConfig provider{};
  DaemonConfig daemon{};
  ForeignConfig foreign{};
  InfinibandConfig infiniband{};
  std::vector<PoolConfig> pools{};  ///< empty: one for each NUMA node
};

/// Reads `file` (else WEFT_CONFIG, else the first weft.toml in the usual places, else nothing), then lets
/// the WEFT_* variables override it. Throws Errc::bad_configuration, naming the line or the variable.
Config load_config(const std::string& file = {});

/// The user's own folder of settings, such as ~/.config/weft.
std::string personal_folder();

}  // namespace weft::base
