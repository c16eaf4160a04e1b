// What the PEs tell each other through the launcher, before they can reach each other.
#pragma once

#include "adapters/shmem/launchers/launcher.hpp"
#include "adapters/shmem/space.hpp"

namespace weft::shmem {

struct Roll {
  std::vector<int> neighbours;  ///< the PEs that map each other's memory, this one among them
  bool crowded = false;  ///< whether a thread that spins may keep the one that it waits for from running
};

/// Collective. Gives the space its peers. Throws weft::Error if they cannot form a job.
Roll call_roll(Launcher& launcher, Space& space);

}  // namespace weft::shmem
