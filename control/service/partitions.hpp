// A partition key for each tenant, and telling InfiniBand agents which hosts have which.
#pragma once

#include "control/service/composition/blocks.hpp"

namespace weft::control {

class Partitions {
 public:
  Partitions(const Workshop& shop, Blocks& blocks) noexcept : shop_(shop), blocks_(blocks) {}
  void load(Store& store);

  /// None until a host has joined the tenant on a subnet.
  std::optional<std::uint16_t> key_of(const std::string& tenant) const;
  void forget(const std::string& tenant);

  /// Tells each subnet's agent what it has not heard yet. `done` runs when all have read their ports back, or
  /// have failed.
  void settle(const Loop::Task& done = [] {});

 private:
  struct Subnet {
    std::string fabric{};
    std::string told{};  ///< what its agent has last carried out, with its generation
    bool telling = false;
    bool failing = false;
    std::vector<Loop::Task> waiters{};
  };

  Json wanted(const Source& agent, const std::string& fabric);
  std::uint16_t give_key(const std::string& tenant);
  void tell(const std::string& source);

  Workshop shop_;
  Blocks& blocks_;
  std::map<std::string, std::uint16_t> keys_;
  std::uint16_t last_key_ = 0;
  std::map<std::string, Subnet> subnets_;  ///< by source
};

}  // namespace weft::control
