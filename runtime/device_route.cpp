// The path to a chunk of another vendor's CXL pool.
#include <fcntl.h>

#include "base/text.hpp"
#include "runtime/route.hpp"
#include "transports/mapped/dax.hpp"

namespace weft::runtime {
namespace {

std::string device_of(const base::DeviceRange& range, const base::ForeignConfig& config) {
  if (const auto given = config.dax.find(range.pool); given != config.dax.end()) return given->second;
  if (std::string found = mapped::find_dax_device(range.serial); !found.empty()) return found;
  base::fail(Errc::no_path,
             "no DAX device of this host is known to show the CXL pool {0}, {1}; name it under [foreign] in "
             "weft.toml, as in dax = [\"{0}=/dev/dax0.0\"]",
             base::printable(range.pool),
             range.serial.empty() ? "whose agent gives no serial number"
                                  : "whose serial number is " + base::printable(range.serial));
}

}  // namespace

Route open_device(const Runtime& runtime, const RouteRequest& request) {
  const base::DeviceRange& range = only_copy(request.descriptor).device.value();
  const std::string device = device_of(range, runtime.config().foreign);
  const std::string name = base::printable(device);
  const base::Fd fd(open(device.c_str(), (request.writable ? O_RDWR : O_RDONLY) | O_CLOEXEC));
  if (!fd) base::fail_system("open " + name);

  const auto [whole, alignment] = mapped::measure(fd.get(), name);
  const std::uint64_t size = request.descriptor.size_bytes;
  if (range.offset > whole || size > whole - range.offset || range.offset % alignment != 0) {
    base::fail(
        Errc::no_path,
        "cannot map {} bytes at offset {} of {}, which has {} and is aligned to {}; check that it shows "
        "all of the pool {}",
        size, range.offset, name, whole, alignment, base::printable(range.pool));
  }
  Route route{.reason = fmt::format("mapped from {}, the best path", name), .page_bytes = alignment};
  route.pmem = std::make_unique<mapped::PmemMapping>(
      fd.get(), range.offset, (size + alignment - 1) / alignment * alignment, request.writable);
  route.memory = {route.pmem->bytes().data(), {size, request.writable}};
  return route;
}

}  // namespace weft::runtime
