// The agent that shows an InfiniBand subnet to a service, and gives its ports the keys that the service
// names.
#pragma once

#include "control/agents/enrolment.hpp"
#include "control/agents/infiniband/opensm.hpp"
#include "control/agents/infiniband/tree.hpp"

namespace weft::control::infiniband {

/// It runs on the loop's thread, and must live until the loop has stopped. Until the service has spoken, the
/// partitions stay as they are.
class Agent {
 public:
  /// Throws.
  Agent(Loop& loop, const base::Config& config, Enrolment::Events events);

 private:
  void handle(const Request& request, const Reply& reply);
  void set_partitions(const Fields& body, const Reply& reply);
  void sweep_now_and_then();
  /// One at a time talks to the subnet.
  void work();
  void publish(std::map<std::string, Json> tree);
  void report();

  Loop& loop_;
  const base::InfinibandConfig config_;
  Subnet subnet_;
  std::map<std::string, Json> tree_;
  std::optional<Membership> membership_;
  std::uint64_t generation_ = 0;
  std::string fault_;

  std::vector<Reply> waiters_;  // for the next work
  bool sweep_due_ = false;
  bool working_ = false;
  std::set<std::string> unreported_;
  bool reporting_ = false;
  Enrolment enrolment_;
};

}  // namespace weft::control::infiniband
