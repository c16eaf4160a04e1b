// Replicas of a service, each a process.
#pragma once

#include <cstring>

#include "tests/support/postgres.hpp"
#include "tests/tools/command.hpp"

namespace weft::test {

class Replicas {
 public:
  explicit Replicas(const PostgresServer& database) : database_(database) {}

  std::string directory(std::size_t index) const { return folder_ / ("replica" + std::to_string(index)); }

  /// It restarts at the same URL. `argv` is whatever starts it on another host.
  Daemon& add(std::vector<std::string> argv = {}, const std::string& ip = "127.0.0.1",
              const std::string& term = "10min") {
    argv.insert(argv.end(), {program("weftd"), "--dir", directory(all_.size()), "--database",
                             database_.address(), "--lease-term", term, "--listen", ip + ":0"});
    Daemon& replica = all_.emplace_back(Command{std::move(argv)});
    replica.command().argv.back() = replica.ready().substr(std::strlen("https://"));
    return replica;
  }
  Daemon& operator[](std::size_t index) { return all_.at(index); }

  /// Waits until the database names one.
  std::size_t leader() const {
    std::size_t index = 0;
    const auto is_known = [&] {
      const std::string url = database_.run(
          "SELECT leader_url FROM weft_service, pg_locks WHERE leader_secret IS NOT NULL AND locktype = "
          "'advisory'");
      for (index = 0; index < all_.size() && url != all_[index].ready() + '\n';) ++index;
      return index < all_.size();
    };
    if (!eventually(is_known)) throw std::runtime_error("no replica leads");
    return index;
  }

  /// For a client or an agent, with the addresses from that replica on.
  Environment environment(std::size_t first = 0) const {
    std::string urls;
    for (std::size_t step = 0; step < all_.size(); ++step)
      urls += all_[(first + step) % all_.size()].ready() + ", ";
    return {{"WEFT_SERVICE", urls},
            {"WEFT_CA", directory(first) + "/ca.pem"},
            {"WEFT_TOKEN", read_file(directory(first) + "/admin.token").substr(0, 64)}};
  }

 private:
  const PostgresServer& database_;
  TemporaryDirectory folder_;
  std::deque<Daemon> all_;
};

}  // namespace weft::test
