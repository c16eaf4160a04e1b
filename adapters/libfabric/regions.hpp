// An endpoint's writes, reads and atomics on leased regions, which run on a queue of weft's own.
#pragma once

#include "adapters/libfabric/endpoint.hpp"

namespace weft::runtime {
class Queue;
}

namespace weft::provider {

class Regions {
 public:
  /// The operations that it is given are that courier's. Throws weft::Error.
  Regions(Domain& domain, courier::Courier& courier);
  Regions(const Regions&) = delete;
  Regions& operator=(const Regions&) = delete;
  /// Waits for what is under way, and reports none of it.
  ~Regions();

  /// 0, or why a region cannot take the request now.
  int admit(const Request& request) const noexcept;
  void prepare(courier::Operation& operation, std::shared_ptr<runtime::Region> region);
  void submit() noexcept;

  /// False if nothing happened.
  bool progress();
  bool may_sleep();

 private:
  Domain& domain_;
  courier::Courier& courier_;
  std::unique_ptr<runtime::Queue> queue_;
  courier::List<courier::Operation> running_;
  std::size_t running_count_ = 0;
  int wait_fd_ = -1;
};

}  // namespace weft::provider
