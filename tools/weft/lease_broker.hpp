// Holds the leases of the programs under `weft run --pool` and `--far`. allocator/run_protocol.hpp has what
// they say.
#pragma once

#include <poll.h>

#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "tools/weft/account.hpp"
#include "transports/background.hpp"

namespace weft::cli {

class FarMemory;

/// One thread drives it. Each process's requests are worked off in order, beside those of the others. A
/// process's leases go back when it ends, or asks from a new program.
class LeaseBroker {
 public:
  /// With `local_bytes` the leases are far memory, of which that much is resident. Throws unless one can be
  /// had on these terms.
  LeaseBroker(base::Config config, control::LeaseRequest terms, std::optional<std::uint64_t> local_bytes);
  LeaseBroker(const LeaseBroker&) = delete;
  LeaseBroker& operator=(const LeaseBroker&) = delete;
  ~LeaseBroker();

  /// The words of WEFT_MALLOC that lead here.
  std::string address() const;

  /// Serves until one of `others` has an event, which it then shows.
  void serve_until(std::span<pollfd> others);
  /// Returns once the leases of the processes that have ended are back.
  void settle();

 private:
  struct Watch {
    std::shared_ptr<Account> account;
    std::shared_ptr<const base::Fd> fd;
    std::function<void()> then;
  };
  struct Tenant {
    base::Fd process;
    std::uint64_t image;
    std::shared_ptr<Account> account;
    std::shared_future<void> last_job{};
  };

  std::shared_ptr<Account> open_account();
  void take_hang_ups();
  void bury_ended();
  void accept_all();
  void handle(base::Fd connection);
  Tenant* tenant_of(pid_t process, std::uint64_t image);
  void evict(Tenant& tenant);
  template <class Job>
  static void enqueue(Tenant& tenant, Job job);

  std::shared_ptr<runtime::Runtime> runtime_;
  control::LeaseRequest terms_;
  std::unique_ptr<FarMemory> far_;
  Bell bell_;  ///< for a new watch
  std::mutex mutex_;
  std::list<Watch> watches_;  ///< under the mutex
  std::string name_;
  std::string secret_;
  base::Fd listener_;
  std::shared_ptr<Account> first_account_;  ///< with the lease that proved the pool, for the first to ask
  std::list<base::Fd> connections_;         ///< whose request has not come yet
  std::map<pid_t, Tenant> tenants_;
  std::vector<std::shared_future<void>> evictions_;
};

}  // namespace weft::cli
