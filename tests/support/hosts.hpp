// Network namespaces that stand for hosts. They need no root.
#pragma once

#include <deque>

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

/// Hosts on one switch, each with the interface `wire`. Its calls throw.
class Network {
 public:
  Network();

  /// Returns its number.
  std::size_t add(const std::string& name);
  const Host& operator[](std::size_t number) const { return hosts_.at(number); }
  static std::string address_of(std::size_t number) { return "10.78.0." + std::to_string(number + 1); }

  /// At the switch, so that the host is not told.
  void set_link(std::size_t number, bool whole) const;
  /// Packets from one to the other vanish, or pass again.
  void set_route(std::size_t from, std::size_t to, bool whole) const;

 private:
  Host switch_;
  std::deque<Host> hosts_;
};

}  // namespace weft::test
