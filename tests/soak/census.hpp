// What the processes and pools of a site hold.
#pragma once

#include "tests/soak/site.hpp"

namespace weft::soak {

struct Leased {
  std::string name;
  bool kept;
  bool has_copy;
};

std::vector<Leased> leased_regions(Site& site);

/// Each pool's free and set-aside bytes, and the files of those on disk.
std::string capacity_of(Site& site);

struct Footprint {
  std::string name;
  pid_t pid;
  std::uint64_t resident_bytes;  ///< without the pages of programs and other files on disk
  std::size_t threads;
  std::vector<std::string> descriptors;  ///< what each refers to
};

std::vector<Footprint> footprints_of(Site& site);

/// Empty unless a process holds more than the one in its place did `before`, with `leases` made between.
std::string growth(const std::vector<Footprint>& before, const std::vector<Footprint>& after,
                   std::uint64_t leases = 0);

}  // namespace weft::soak
