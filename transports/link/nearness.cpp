#include "transports/link/nearness.hpp"

#include <hwloc.h>
#include <hwloc/linux.h>

#include <algorithm>
#include <weft/types.hpp>

namespace weft::link {
namespace {

enum class Place { local, unknown, remote };

// As hwloc_ibv_get_device_cpuset finds it, which spares the topology a scan of every PCI device.
Place place_of(const std::string& folder, unsigned cpu) {
  const detail::Handle<hwloc_bitmap_s, hwloc_bitmap_free> cpus(hwloc_bitmap_alloc());
  if (!cpus || hwloc_linux_read_path_as_cpumask((folder + "/device/local_cpus").c_str(), cpus.get()) != 0 ||
      hwloc_bitmap_iszero(cpus.get()) != 0) {
    return Place::unknown;
  }
  return hwloc_bitmap_isset(cpus.get(), cpu) != 0 ? Place::local : Place::remote;
}

}  // namespace

std::vector<std::size_t> nearest_first(std::span<const std::string> interfaces, unsigned cpu, unsigned turn,
                                       const std::string& folder) {
  std::vector<Place> places;
  for (const std::string& interface : interfaces) places.push_back(place_of(folder + '/' + interface, cpu));
  std::vector<std::size_t> order;
  for (const Place place : {Place::local, Place::unknown, Place::remote}) {
    std::vector<std::size_t> alike;
    for (std::size_t index = 0; index < places.size(); ++index) {
      if (places[index] == place) alike.push_back(index);
    }
    for (std::size_t step = 0; step < alike.size(); ++step)
      order.push_back(alike[(step + turn) % alike.size()]);
  }
  return order;
}

}  // namespace weft::link
