// A fabric of several agents, and where its regions are.
#pragma once

#include <gmock/gmock.h>

#include "tests/system/clients.hpp"

namespace weft::test {

class Cluster : public Fabric {
 public:
  struct Whereabouts {
    std::string pool;
    std::string copy;  ///< empty unless it has one that is up to date
  };

  /// Its agents have the pools pool0, pool1 and so on. The service gives a silent one up after half of
  /// `timeout`.
  explicit Cluster(std::size_t agents, const std::string& memory = "128M", const std::string& timeout = "2s");

  Daemon& agent_of(const std::string& pool) { return agent(std::stoul(pool.substr(4))); }
  Result weft(std::vector<std::string> words) const;

  Whereabouts find(const std::string& name) const;
  /// Waits until the mirror has both copies, and neither is in `avoided`. Throws if it never has.
  Whereabouts await_copies(const std::string& name, const std::string& avoided = {}) const;
  /// Of all the pools together.
  std::uint64_t used_bytes() const;
};

/// Matches what `error_of` leaves as its sentence.
template <class Call>
std::string refusal_of(Call call) {
  std::string sentence;
  EXPECT_TRUE(error_of(call, &sentence));
  return sentence;
}

}  // namespace weft::test
