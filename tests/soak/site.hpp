// The processes of a soak, on their hosts.
#pragma once

#include "tests/soak/board.hpp"
#include "tests/support/fabric.hpp"
#include "tests/support/hosts.hpp"

namespace weft::soak {

using namespace std::chrono_literals;
using test::Clock;

struct Settings {
  Clock::duration duration = 30min;
  std::uint64_t seed = 0;
  Clock::duration timeout = 2s;  ///< weft's, from which all other times follow

  Clock::duration lease_term() const { return 10 * timeout; }
  /// For what must happen once all faults are mended.
  Clock::duration patience() const { return test::patience + 3 * lease_term(); }
};

struct Member {
  std::string name;
  test::Process& process;
};

/// Its calls throw if they fail, or find that a process has ended by itself.
class Site {
 public:
  /// With no `network`, all hosts are this one and the remote clients use verbs. An adapter is not in reach
  /// from a namespace of our own.
  Site(const Settings& settings, test::Network* network);

  const Settings& settings;
  test::Network* const network;

  Board& board() noexcept { return board_; }
  test::Daemon& daemon(Host host) { return daemons_.at(host); }
  test::Process& client(std::size_t number) { return *clients_.at(number); }
  void start_client(std::size_t number);
  std::vector<Member> members();

  /// Runs `weft` on the service's host, and gives what it prints.
  std::string weft(const std::vector<std::string>& words);
  /// The names of the files in the pools' directories.
  std::string files() const;

  void pause(Clock::duration time);
  /// Until `obstacle` gives an empty text, which may take `expected` longer than usual. What it last gave is
  /// the error.
  void await(const std::function<std::string()>& obstacle, Clock::duration expected = {});
  /// Until every worker has checked that many more rounds.
  void await_progress(std::uint64_t rounds);
  void await_rest();

 private:
  test::Command command(Host host, const std::vector<std::string>& argv) const;
  void start_agent(Host host);
  std::string laggards(const std::function<bool(std::size_t client, std::size_t worker)>& is_done);

  test::TemporaryDirectory folder_;
  Board& board_ = map_board(folder_ / "board");
  test::Environment environment_;
  std::deque<test::Daemon> daemons_;
  std::array<std::optional<test::Process>, clients.size()> clients_;
};

}  // namespace weft::soak
