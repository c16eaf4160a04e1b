// One process's leases, under `weft run --pool`.
#pragma once

#include <map>
#include <memory>

#include "allocator/run_protocol.hpp"
#include "base/fd.hpp"
#include "control/client/client.hpp"

namespace weft::runtime {
class Region;
class Runtime;
}  // namespace weft::runtime

namespace weft::cli {

/// One job at a time uses it.
class Account : public std::enable_shared_from_this<Account> {
 public:
  /// A request, with what came along.
  struct Order {
    allocator::run::Request request;
    base::Fd connection;
    base::Fd file;
  };

  /// Each lease is as `terms` has it, but for its size.
  Account(std::shared_ptr<runtime::Runtime> runtime, control::LeaseRequest terms);
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  virtual ~Account();

  /// Throws.
  void prepare(std::uint64_t size_bytes);
  void serve(Order order) noexcept;
  virtual void close() noexcept;

 protected:
  std::unique_ptr<runtime::Region> lease(std::uint64_t size_bytes);
  /// Keeps the region, and answers the order with its file.
  void hand_out(std::unique_ptr<runtime::Region> region, const Order& order);

  /// These throw.
  virtual void carry_out(Order& order);
  virtual base::Fd file_for(runtime::Region& region);

  std::map<std::uint64_t, std::unique_ptr<runtime::Region>> leases_;

 private:
  std::unique_ptr<runtime::Region> lease_most(const allocator::run::Request& request);

  const std::shared_ptr<runtime::Runtime> runtime_;
  const control::LeaseRequest terms_;
  std::unique_ptr<runtime::Region> ready_;
};

}  // namespace weft::cli
