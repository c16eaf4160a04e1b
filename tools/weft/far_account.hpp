// One process's far memory, under `weft run --far`.
#pragma once

#include <functional>

#include "runtime/paging/pager.hpp"
#include "tools/weft/account.hpp"

namespace weft::cli {

/// What the processes of one command share: the cache, and the copies that wait for forked children.
/// Thread-safe.
class FarMemory {
 public:
  struct Copy {
    std::unique_ptr<runtime::Region> region;
    std::vector<bool> stored;
  };
  /// By the parent's number for each lease.
  using Copies = std::map<std::uint64_t, Copy>;

  /// Throws, with the cure, unless a command could have its faults served.
  FarMemory(std::shared_ptr<runtime::Runtime> runtime, std::uint64_t local_bytes);

  paging::Pager& pager() noexcept { return pager_; }

  /// Returns their number.
  std::uint64_t keep(Copies copies);
  /// Throws if it is not there.
  Copy take(std::uint64_t copies, std::uint64_t lease);
  void drop(std::uint64_t copies);

 private:
  paging::Pager pager_;
  std::mutex mutex_;
  std::map<std::uint64_t, Copies> waiting_;
  std::uint64_t last_number_ = 0;
};

class FarAccount final : public Account {
 public:
  /// Has `then` run as one of the account's jobs, once the descriptor's other end has closed.
  using OnHangUp =
      std::function<void(Account& account, std::shared_ptr<const base::Fd> fd, std::function<void()> then)>;

  FarAccount(std::shared_ptr<runtime::Runtime> runtime, control::LeaseRequest terms, FarMemory& memory,
             OnHangUp on_hang_up)
      : Account(std::move(runtime), std::move(terms)), memory_(memory), on_hang_up_(std::move(on_hang_up)) {}
  ~FarAccount() override { FarAccount::close(); }

  void close() noexcept override;

 private:
  /// A lease's cache.
  struct Cached {
    base::Fd file;
    std::vector<bool> stored{};
    paging::Area* area = nullptr;  ///< once the process has mapped the file
  };

  void carry_out(Order& order) override;
  base::Fd file_for(runtime::Region& region) override;
  void join(Order& order);
  void start_serving(const Order& order);
  void copy_all(Order& order);
  void stop_serving(std::uint64_t lease) noexcept;

  FarMemory& memory_;
  const OnHangUp on_hang_up_;
  std::shared_ptr<paging::Faults> faults_;
  std::shared_ptr<const base::Fd> lifeline_;
  std::map<std::uint64_t, Cached> caches_;
};

}  // namespace weft::cli
