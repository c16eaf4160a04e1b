// Two network namespaces that stand for two hosts. They need no root.
#pragma once

#include "tests/support/process.hpp"

namespace weft::test {

/// It lasts as long as the process that sits in it, and has a host name of its own.
class Host {
 public:
  /// `maker` runs the rest of its command line in the new namespaces.
  explicit Host(std::vector<std::string> maker);

  std::string pid() const { return std::to_string(keeper_.pid()); }
  std::vector<std::string> inside(const std::vector<std::string>& argv) const;
  /// Throws if it fails.
  void shell(const std::string& script) const;

 private:
  Process keeper_;
};

/// Joined by the interface `wire`, on which they are 10.77.0.1 and 10.77.0.2. Throws if they cannot be made.
struct TwoHosts {
  TwoHosts();

  Host head;
  Host node;
};

}  // namespace weft::test
