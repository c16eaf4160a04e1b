// What a soak prints.
#pragma once

#include "tests/soak/census.hpp"
#include "tests/soak/nemesis.hpp"

namespace weft::soak {

void say(const std::string& line);

/// A line for each thirtieth of the duration, and at most one in 10 s.
class Progress {
 public:
  explicit Progress(Site& site) noexcept : site_(site) {}
  void show(Clock::duration elapsed, const Nemesis& nemesis);

 private:
  Site& site_;
  Clock::duration shown_{};
};

void print_work(const Board& board, const Nemesis& nemesis);
void print_footprints(const std::vector<Footprint>& before, const std::vector<Footprint>& after);
/// The last faults, and the end of each process's log.
void print_evidence(Site& site, const Nemesis& nemesis);

}  // namespace weft::soak
