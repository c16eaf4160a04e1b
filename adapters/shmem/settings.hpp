// The environment variables of OpenSHMEM, and weft's own.
#pragma once

#include <cstdint>
#include <string>

namespace weft::shmem {

struct Settings {
  std::uint64_t heap_bytes = std::uint64_t{256} << 20;
  std::string heap_place;
  bool print_version = false;
  bool print_info = false;
  bool debug = false;

  /// Throws Errc::bad_configuration, naming the variable.
  static Settings read();

  /// What SHMEM_VERSION and SHMEM_INFO ask for.
  void print() const;
};

}  // namespace weft::shmem
