#include "control/agents/cxl.hpp"

#include <cxl/libcxl.h>
#include <ndctl/libndctl.h>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/secret.hpp"
#include "base/text.hpp"

namespace weft::control {
namespace {

/// A decoder maps multiples of this.
constexpr std::uint64_t decoder_unit = 256_MiB;

using Cxl = detail::Handle<cxl_ctx, cxl_unref>;

Cxl open_cxl() {
  cxl_ctx* context = nullptr;
  if (const int result = cxl_new(&context)) base::fail_system("start libcxl", -result);
  return Cxl(context);
}

std::array<std::uint8_t, 16> random_uuid() {
  std::array bytes = base::Token::random().bytes;
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes;
}

/// The windows of physical addresses that the firmware has set apart for CXL.
std::vector<cxl_decoder*> root_decoders(cxl_ctx* context) {
  std::vector<cxl_decoder*> roots;
  for (cxl_bus* bus = cxl_bus_get_first(context); bus != nullptr; bus = cxl_bus_get_next(bus)) {
    for (cxl_decoder* root = cxl_decoder_get_first(cxl_bus_get_port(bus)); root != nullptr;
         root = cxl_decoder_get_next(root))
      roots.push_back(root);
  }
  return roots;
}

/// Each region, once for each of its devices.
std::vector<std::pair<cxl_region*, std::string>> members_of_regions(cxl_ctx* context) {
  std::vector<std::pair<cxl_region*, std::string>> members;
  for (cxl_decoder* root : root_decoders(context)) {
    for (cxl_region* region = cxl_region_get_first(root); region != nullptr;
         region = cxl_region_get_next(region)) {
      for (auto* mapping = cxl_mapping_get_first(region); mapping != nullptr;
           mapping = cxl_mapping_get_next(mapping)) {
        if (cxl_memdev* device = cxl_decoder_get_memdev(cxl_mapping_get_decoder(mapping)))
          members.emplace_back(region, cxl_memdev_get_devname(device));
      }
    }
  }
  return members;
}

bool covers(cxl_region* region, std::uint64_t address) {
  const std::uint64_t start = cxl_region_get_resource(region);
  return start != ULLONG_MAX && address != 0 && address - start < cxl_region_get_size(region);
}

class Onlining {
 public:
  explicit Onlining(std::string name) : name_(std::move(name)) {}

  void run() {
    cxl_region* region = nullptr;
    for (const auto& [candidate, member] : members_of_regions(cxl_.get())) {
      if (member == name_) region = candidate;
    }
    if (region == nullptr) region = make_region();
    if (cxl_region_is_enabled(region) == 0) check(cxl_region_enable(region), "enable the region");
    make_namespace(region);
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    base::fail(Errc::bad_configuration, "cannot bring the CXL device {} online: {}", name_, why);
  }
  void check(int result, std::string_view step) const {
    if (result >= 0) return;
    refuse(fmt::format("cannot {}: {}; it takes root, and `dmesg` may say more", step,
                       base::system_reason(-result)));
  }

  cxl_region* make_region() const {
    cxl_memdev* device = cxl_memdev_get_first(cxl_.get());
    while (device != nullptr && name_ != cxl_memdev_get_devname(device)) device = cxl_memdev_get_next(device);
    cxl_endpoint* const endpoint = device == nullptr ? nullptr : cxl_memdev_get_endpoint(device);
    if (endpoint == nullptr) refuse("it is disabled; see `cxl enable-memdev`");
    const std::uint64_t size = cxl_memdev_get_pmem_size(device) / decoder_unit * decoder_unit;
    if (size == 0)
      refuse("it has no persistent memory; make a volatile region with `cxl create-region -t ram`");

    cxl_decoder* target = cxl_decoder_get_first(cxl_endpoint_get_port(endpoint));
    while (target != nullptr && cxl_decoder_get_dpa_size(target) != 0) target = cxl_decoder_get_next(target);
    if (target == nullptr) refuse("all of its decoders are in use; see `cxl list -D` and `cxl free-dpa`");
    for (cxl_decoder* root : root_decoders(cxl_.get())) {
      if (cxl_decoder_is_pmem_capable(root) && cxl_decoder_get_nr_targets(root) == 1 &&
          cxl_decoder_get_target_by_memdev(root, device) != nullptr &&
          cxl_decoder_get_max_available_extent(root) >= size) {
        return assemble(root, target, size);
      }
    }
    refuse(
        "no window of the firmware's can map it alone; make an interleaved region with `cxl create-region`");
  }

  cxl_region* assemble(cxl_decoder* root, cxl_decoder* target, std::uint64_t size) const {
    cxl_region* const region = cxl_decoder_create_pmem_region(root);
    if (region == nullptr) check(errno == 0 ? -ENXIO : -errno, "create a region");
    try {
      check(cxl_region_set_interleave_granularity(region, cxl_decoder_get_interleave_granularity(root)),
            "set the granularity");
      check(cxl_region_set_interleave_ways(region, 1), "set the region's ways");
      check(cxl_region_set_uuid(region, random_uuid().data()), "name the region");
      check(cxl_region_set_size(region, size), "size the region");
      check(cxl_decoder_set_mode(target, CXL_DECODER_MODE_PMEM), "set the decoder's mode");
      check(cxl_decoder_set_dpa_size(target, size), "reserve the device's memory");
      check(cxl_region_set_target(region, 0, target), "add the device to the region");
      check(cxl_region_decode_commit(region), "commit the region");
    } catch (const Error&) {
      cxl_region_delete(region);
      cxl_decoder_set_dpa_size(target, 0);
      throw;
    }
    base::log(base::LogLevel::info, "made the CXL region {} on {}", cxl_region_get_devname(region), name_);
    return region;
  }

  /// The device's labels bring its namespace back with each new region, so this makes one only once.
  void make_namespace(cxl_region* region) const {
    ndctl_ctx* raw = nullptr;
    check(ndctl_new(&raw), "start libndctl");
    const detail::Handle<ndctl_ctx, ndctl_unref> context(raw);
    for (ndctl_bus* bus = ndctl_bus_get_first(raw); bus != nullptr; bus = ndctl_bus_get_next(bus)) {
      ndctl_bus_wait_probe(bus);
      for (ndctl_region* twin = ndctl_region_get_first(bus); twin != nullptr;
           twin = ndctl_region_get_next(twin)) {
        if (covers(region, ndctl_region_get_resource(twin))) return make_namespace(twin);
      }
    }
    refuse("its region has no DAX device and is not persistent memory; load cxl_pmem or dax_cxl");
  }

  void make_namespace(ndctl_region* region) const {
    if (ndctl_region_is_enabled(region) == 0)
      check(ndctl_region_enable(region), "enable the persistent memory");
    for (ndctl_dax* dax = ndctl_dax_get_first(region); dax != nullptr; dax = ndctl_dax_get_next(dax)) {
      if (ndctl_dax_is_enabled(dax) != 0) return;
    }
    const std::uint64_t size = ndctl_region_get_size(region);
    ndctl_namespace* const space = ndctl_region_get_namespace_seed(region);
    ndctl_dax* const dax = ndctl_region_get_dax_seed(region);
    if (space == nullptr || dax == nullptr || ndctl_region_get_available_size(region) != size) {
      refuse(
          "it has a namespace that is not an enabled DAX device, which is left as it is; see `ndctl list "
          "-Ni`");
    }
    check(ndctl_namespace_set_uuid(space, random_uuid().data()), "name a namespace");
    try {
      check(ndctl_namespace_set_size(space, size), "size the namespace");
      check(ndctl_namespace_set_enforce_mode(space, NDCTL_NS_MODE_DAX), "set the namespace's mode");
      check(ndctl_dax_set_uuid(dax, random_uuid().data()), "name the DAX device");
      // The page descriptors take a sixty-fourth of the device's size, which DRAM might not have.
      check(ndctl_dax_set_location(dax, NDCTL_PFN_LOC_PMEM), "place the page descriptors");
      check(ndctl_dax_set_align(dax, 2_MiB), "align the DAX device");
      check(ndctl_dax_set_namespace(dax, space), "give the DAX device its namespace");
      check(ndctl_dax_enable(dax), "enable the DAX device");
    } catch (const Error&) {
      ndctl_dax_set_namespace(dax, nullptr);
      ndctl_namespace_delete(space);
      throw;
    }
    ndctl_bus_wait_probe(ndctl_region_get_bus(region));
  }

  std::string name_;
  Cxl cxl_ = open_cxl();
};

}  // namespace

void find_cxl(Hardware& hardware) {
  const Cxl context = open_cxl();
  for (cxl_memdev* device = cxl_memdev_get_first(context.get()); device != nullptr;
       device = cxl_memdev_get_next(device)) {
    const char* const firmware = cxl_memdev_get_firmware_version(device);
    hardware.cxl.push_back({cxl_memdev_get_devname(device), cxl_memdev_get_serial(device),
                            std::string(base::trimmed(firmware == nullptr ? "" : firmware)),
                            cxl_memdev_get_pmem_size(device), cxl_memdev_get_ram_size(device),
                            cxl_memdev_is_enabled(device) != 0});
  }
  for (const auto& [region, member] : members_of_regions(context.get())) {
    for (DaxDevice& dax : hardware.dax) {
      if (covers(region, dax.address)) dax.cxl.push_back(member);
    }
  }
}

void bring_online(const std::string& device) { Onlining(device).run(); }

}  // namespace weft::control
