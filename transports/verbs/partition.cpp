#include "transports/verbs/partition.hpp"

#include <fstream>

#include "base/error.hpp"

namespace weft::verbs {

std::optional<std::uint16_t> partition_index(const std::filesystem::path& port, std::uint16_t key) {
  constexpr unsigned full_member = 0x8000;
  std::string layer;
  if (key == 0 || !(std::ifstream(port / "link_layer") >> layer) || layer != "InfiniBand")
    return std::nullopt;
  std::optional<std::uint16_t> limited;
  unsigned entry = 0;
  for (std::uint16_t index = 0; std::ifstream(port / "pkeys" / std::to_string(index)) >> std::hex >> entry;
       ++index) {
    if (entry == (key | full_member)) return index;
    if (entry == key) limited = index;
  }
  if (limited) return limited;
  base::fail(
      Errc::no_path,
      "port {} of {} is not in the tenant's partition {:#06x}; compose this host into one of the tenant's "
      "systems, or run under `weft job`",
      port.filename().native(), port.parent_path().parent_path().filename().native(), key);
}

}  // namespace weft::verbs
