// The path to a namespace of an NVMe over Fabrics target.
#include <charconv>

#include "base/striping.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/route.hpp"
#include "transports/nvme/host/choice.hpp"
#include "transports/nvme/host/controller.hpp"
#include "transports/nvme/names.hpp"
#include "transports/tether/socket.hpp"

namespace weft::runtime {
namespace {

using base::Rail;

constexpr std::size_t max_addresses = 16;

std::string text_of(const char* given) { return std::string(base::trimmed(given != nullptr ? given : "")); }

/// HOST, HOST:PORT, an IPv6 address, or [that]:PORT.
Rail rail_of(std::string_view address, Rail::Kind kind) {
  const std::size_t colon = address.rfind(':');
  const bool has_port = colon != std::string_view::npos &&
                        (address.starts_with('[') ? address[colon - 1] == ']' : colon == address.find(':'));
  std::uint16_t port = nvme::standard_port;
  if (has_port) {
    const auto [end, error] = std::from_chars(address.begin() + colon + 1, address.end(), port);
    if (error != std::errc() || end != address.end() || port == 0 || colon == 0)
      base::fail(Errc::invalid_argument, "{} is not an address; write HOST or HOST:PORT",
                 base::cited(address));
  }
  return {
      kind,
      tether::ip_rail(base::printable(address.substr(0, has_port ? colon : address.size())), port).address};
}

std::vector<Rail> rails_in(std::string_view list, Rail::Kind kind) {
  std::vector<Rail> rails;
  for (const std::string& address : base::words_of(list)) rails.push_back(rail_of(address, kind));
  if (rails.empty() || rails.size() > max_addresses)
    base::fail(Errc::invalid_argument, "an NVMe target has 1 to {} addresses, as HOST or HOST:PORT",
               max_addresses);
  return rails;
}

}  // namespace

Route open_block(Runtime& runtime, const RouteRequest& request) {
  if (request.mappable) base::fail(Errc::no_path, "a block region cannot be mapped; use get and put");
  const base::NvmeConfig& config = runtime.config().nvme;
  nvme::Controller::Options options{nvme::as_configured(only_copy(request.descriptor), config),
                                    runtime.config().timeout, request.listener};
  if (request.describe)
    options.look_up = [describe = request.describe, config] {
      return nvme::as_configured(only_copy(describe()), config);
    };
  const auto controller = std::make_shared<nvme::Controller>(std::move(options), runtime.domains());

  const nvme::Space& space = controller->space();
  const std::uint64_t size_bytes =
      request.descriptor.size_bytes != 0 ? request.descriptor.size_bytes : space.size_bytes;
  if (size_bytes > space.size_bytes) {
    base::fail(Errc::malformed, "the namespace has {}, and the region should have {}",
               base::format_size(space.size_bytes), base::format_size(size_bytes));
  }
  Route route{.path = Path::nvme,
              .reason = controller->carrier() + " serves it",
              .memory = {.bounds = {size_bytes, request.writable && space.writable,
                                    controller->copy().space->persistent, true}},
              .controller = controller,
              .block_bytes = space.block_bytes};
  if (!controller->passed_over().empty()) {
    route.reason += "; " + controller->passed_over();
    runtime.log_once(base::LogLevel::warning, "a block region is not on its first address: " + route.reason);
  }
  return route;
}

Route join_stripes(std::span<const Route* const> stripes) {
  const base::Striping striping{static_cast<unsigned>(stripes.size())};
  const auto controllers = std::make_shared<std::vector<std::shared_ptr<nvme::Controller>>>();
  Route route{
      .path = Path::nvme,
      .reason = fmt::format("it is striped across {} targets, and {}", stripes.size(), stripes[0]->reason),
      .memory = {.bounds = {0, true, true, true}},
      .stripes = controllers};
  program::Bounds& bounds = route.memory.bounds;
  for (const Route* stripe : stripes) {
    controllers->push_back(stripe->controller);
    route.pool += (route.pool.empty() ? "" : ",") + stripe->pool;
    route.block_bytes = std::max(route.block_bytes, stripe->block_bytes);
    bounds.size += stripe->memory.bounds.size;
    bounds.writable &= stripe->memory.bounds.writable;
    bounds.persistent &= stripe->memory.bounds.persistent;
  }
  for (unsigned index = 0; index < striping.count; ++index) {
    if (stripes[index]->controller &&
        stripes[index]->memory.bounds.size == striping.bytes_before(bounds.size, index))
      continue;
    base::fail(Errc::malformed, "stripe {} of {} is not a block region of {}; attach to each by its own name",
               index + 1, striping.count, base::format_size(striping.bytes_before(bounds.size, index)));
  }
  return route;
}

base::Descriptor descriptor_of(const weft_nvme_target& target) {
  base::Namespace space{text_of(target.nqn),
                        target.namespace_id,
                        text_of(target.host_nqn),
                        text_of(target.key),
                        text_of(target.controller_key),
                        (target.flags & WEFT_HEADER_DIGESTS) != 0,
                        (target.flags & WEFT_DATA_DIGESTS) != 0,
                        true};
  if (space.host.empty()) space.host = nvme::own_host_nqn();
  nvme::check_nqn(space.host, "host");
  if (!space.subsystem.empty()) nvme::check_nqn(space.subsystem, "subsystem");
  const bool rdma = (target.flags & WEFT_RDMA) != 0;
  if (rdma && (space.header_digests || space.data_digests))
    base::fail(Errc::invalid_argument, "digests are for TCP, and RDMA has its own checks; leave them out");
  const base::Copy copy{
      .rails = rails_in(text_of(target.address), rdma ? Rail::Kind::nvme_rdma : Rail::Kind::nvme_tcp),
      .space = std::move(space)};
  return {.rights = (target.flags & WEFT_READ_ONLY) != 0 ? base::Rights::read : base::Rights::read_write,
          .extents = {{.copies = {copy}}}};
}

void complete(base::Descriptor& descriptor, const Route& route) {
  descriptor.size_bytes = route.memory.bounds.size;
  descriptor.extents = {{0, descriptor.size_bytes, {route.controller->copy()}}};
  if (!route.memory.bounds.writable) descriptor.rights = base::Rights::read;
}

}  // namespace weft::runtime
