#include "runtime/route.hpp"

#include "base/units.hpp"
#include "transports/fabric/survey.hpp"

namespace weft::runtime {
namespace {

using base::Rail;
using tether::Message;

// A server's first fabric client waits for it to load libfabric.
constexpr std::chrono::seconds start_up_allowance{3};

Route open_fabric(Runtime& runtime, const RouteRequest& request, const std::string& why) {
  const std::vector<Rail> rails = rails_of(only_copy(request.descriptor), Rail::Kind::ip);
  if (rails.empty())
    base::fail(Errc::no_path, "no path to the region is open: {}, and it has no fabric address", why);

  std::string refusals;
  for (const fabric::Verdict& verdict : fabric::survey(runtime.config().fabric)) {
    std::string objection = verdict.objection;
    try {
      if (objection.empty()) {
        tether::Parcel reply;
        Route route = attach(runtime, request, rails, verdict.provider, reply);
        route.path = Path::fabric;
        route.reason =
            fmt::format("libfabric's {} carries it, because {}{}", verdict.provider, why, refusals);
        return route;
      }
    } catch (const Error& error) {
      if (error.code() != Errc::no_path) throw;
      objection = error.what();
    }
    refusals += fmt::format("; not {}: {}", verdict.provider, objection);
  }
  if (refusals.empty()) {
    refusals =
        "; libfabric has no provider with reliable datagrams and RMA that FI_PROVIDER and fabric.provider "
        "allow (see `fi_info -l`)";
  }
  base::fail(Errc::no_path, "no path to the region is open: {}{}", why, refusals);
}

}  // namespace

const base::Copy& only_copy(const base::Descriptor& descriptor) {
  if (descriptor.extents.size() != 1 || descriptor.extents[0].copies.size() != 1) {
    base::fail(Errc::unsupported, "the region is striped or mirrored, which needs a newer libweft");
  }
  return descriptor.extents[0].copies[0];
}

std::vector<Rail> rails_of(const base::Copy& copy, Rail::Kind kind) {
  std::vector<Rail> rails = copy.rails;
  std::erase_if(rails, [=](const Rail& rail) { return rail.kind != kind; });
  return rails;
}

Route attach(Runtime& runtime, const RouteRequest& request, std::span<const Rail> rails,
             std::string_view provider, tether::Parcel& reply) {
  const base::Descriptor& descriptor = request.descriptor;
  Message message{.epoch = descriptor.epoch, .token = descriptor.token};
  message.flags = (provider.empty() ? Message::map : 0) | (request.writable ? Message::writable : 0);
  message.provider.set(provider);

  std::vector<std::shared_ptr<tether::Tether>> tethers;
  for (const Rail& rail : rails) tethers.push_back(runtime.tether(only_copy(descriptor).server, rail));
  auto attachments = std::make_unique<tether::Attachments>(
      tethers, message, runtime.config().timeout + start_up_allowance, request.listener, reply);
  Route route = route_of(reply.message);
  route.attachments = std::move(attachments);
  return route;
}

Route open_route(Runtime& runtime, const RouteRequest& request) {
  const std::optional<Path> forced = request.mappable ? Path::mapped : runtime.config().transport;
  if (forced == Path::fabric) {
    constexpr const char* why = "the transport is set to fabric";
    if (!request.embedded) return open_fabric(runtime, request, why);
    base::Descriptor own = request.descriptor;
    runtime.server().listen();
    runtime.server().add_rails(own);
    return open_fabric(runtime, {own, false, request.writable, true, request.listener}, why);
  }
  if (forced && forced != Path::mapped) {
    base::fail(Errc::no_path,
               "the transport is set to {}, which this version of weft does not have; use fabric",
               base::name_of(*forced));
  }
  if (request.embedded) return route_in_place(runtime, request.descriptor.token, request.writable);

  const base::Copy& copy = only_copy(request.descriptor);
  const std::string why = why_not_mappable(copy);
  if (why.empty()) return open_mapped(runtime, request);
  if (forced) base::fail(Errc::no_path, "the region cannot be mapped, because {}", why);

  Route route = open_fabric(runtime, request, why);
  // Private memory has no better path to fall back from.
  const bool fell_back = !rails_of(copy, Rail::Kind::local).empty();
  runtime.log_once(fell_back ? base::LogLevel::warning : base::LogLevel::info,
                   "a region is not mapped: " + route.reason);
  return route;
}

}  // namespace weft::runtime
