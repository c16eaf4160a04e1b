#include "adapters/shmem/settings.hpp"

#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::shmem {
namespace {

// Under its present name, else under its deprecated one.
const char* variable(const std::string& name) {
  const char* const value = std::getenv(("SHMEM_" + name).c_str());
  return value != nullptr ? value : std::getenv(("SMA_" + name).c_str());
}

// The specification's own rule: any floating-point number, and after the unit's letter nothing counts.
std::uint64_t parse_heap_size(std::string_view given) {
  const std::string_view text = base::trimmed(given);
  double number = -1;
  const std::string unit = base::folded({std::from_chars(text.begin(), text.end(), number).ptr, text.end()});
  const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const double bytes =
      power == std::string_view::npos ? -1 : std::ceil(std::ldexp(number, 10 * static_cast<int>(power)));
  if (!(bytes >= 0 && bytes < 0x1p56)) {
    base::fail(Errc::bad_configuration,
               "SHMEM_SYMMETRIC_SIZE is {}; write a size below 65536T, like 4096, 64M or 1.5G",
               base::cited(given));
  }
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace

Settings Settings::read() {
  Settings settings{.print_version = variable("VERSION") != nullptr,
                    .print_info = variable("INFO") != nullptr,
                    .debug = variable("DEBUG") != nullptr};
  if (const char* size = variable("SYMMETRIC_SIZE"); size != nullptr && !base::trimmed(size).empty())
    settings.heap_bytes = parse_heap_size(size);
  if (const char* place = std::getenv("SHMEMX_SYMMETRIC_PLACE")) settings.heap_place = base::trimmed(place);
  return settings;
}

void Settings::print() const {
  if (print_version || print_info) fmt::print("weft " WEFT_VERSION ", OpenSHMEM 1.5\n");
  if (print_info) {
    fmt::print(
        "SHMEM_SYMMETRIC_SIZE    each PE's symmetric heap, now {}\n"
        "SHMEMX_SYMMETRIC_PLACE  a tier, node or pool for it, now {}\n"
        "SHMEM_VERSION           if set, the version is printed at the start\n"
        "SHMEM_INFO              if set, this is printed\n"
        "SHMEM_DEBUG             if set, each PE logs how it reaches the others\n",
        base::format_size(heap_bytes), heap_place.empty() ? "ordinary memory" : base::cited(heap_place));
  }
  if (print_version || print_info) std::fflush(stdout);
}

}  // namespace weft::shmem
