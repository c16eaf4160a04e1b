// What every entrant shares: two cores, one buffer, and one region that a private weftd leases out.
#pragma once

#include <map>
#include <memory>
#include <weft/runtime.hpp>

#include "bench/harness/cores.hpp"
#include "bench/harness/pages.hpp"
#include "bench/harness/private_fabric.hpp"
#include "bench/harness/work.hpp"

namespace weft::bench {

class Testbed {
 public:
  /// Pins this thread to the client's core, and drops the variables that would steer weft or libfabric.
  /// The pool has `spare_bytes` for other holders.
  explicit Testbed(std::uint64_t spare_bytes = 0);

  Cores cores() const { return cores_; }
  const PrivateFabric& fabric() const { return fabric_; }
  /// The region through a mapping of its own, which is how every entrant's bytes are checked.
  Memory memory() const { return {{owner_.data(), owner_.size()}, buffer_.bytes()}; }
  std::uint64_t page_size() const { return owner_.page_size(); }

  /// A holder of the region that reaches it by one path. On the nvme path it holds a volume of the same size.
  struct Holder {
    Runtime runtime;
    Region region;
    Queue queue;
    Pin pin;
  };
  Holder& holder(Path path);

  /// Starts `weft-bench target NAME` on the servers' core, and leaves it frozen.
  std::unique_ptr<Server> start_target(const std::string& name) const;
  /// In that process: the region, mapped.
  static Region region_of_target();

  /// What `make` returns is made once for each key, and ends before the rest of the testbed.
  template <class Make>
  auto& once(const std::string& key, Make make) {
    using Kept = decltype(make());
    auto& slot = kept_[key];
    if (!slot) slot = std::make_shared<Kept>(make());
    return *static_cast<Kept*>(slot.get());
  }

 private:
  Cores cores_;
  PrivateFabric fabric_;
  Pages buffer_;
  Region owner_;
  std::map<std::string, std::shared_ptr<void>> kept_;
};

/// Throws if an operation failed.
[[noreturn]] void fail_operation(std::error_code error);
inline void require(std::error_code error) {
  if (error) [[unlikely]]
    fail_operation(error);
}

}  // namespace weft::bench
