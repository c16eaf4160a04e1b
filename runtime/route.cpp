#include "runtime/route.hpp"

#include "base/host.hpp"
#include "base/units.hpp"
#include "transports/fabric/provider.hpp"
#include "transports/fabric/survey.hpp"
#include "transports/verbs/port.hpp"

namespace weft::runtime {
namespace {

using base::Rail;
using tether::Message;

// A server's first fabric client waits for it to load libfabric.
constexpr std::chrono::seconds start_up_allowance{3};

// Says so if transfers will not be one-sided for a reason that can be mended.
Route open_remote(Runtime& runtime, const RouteRequest& request, std::span<const Rail> rails, Path path,
                  std::string_view provider, const std::string& reason) {
  tether::Parcel reply;
  Route route = attach(runtime, request, rails, provider, reply);
  route.path = path;
  route.reason = reason;
  if (const std::string_view refusal = reply.message.text.get(); !refusal.empty()) {
    const std::string line =
        fmt::format("the server's processor moves the bytes, because the server {}", refusal);
    runtime.log_once(base::LogLevel::warning, line);
    route.reason += "; " + line;
  }
  return route;
}

// Throws Errc::no_path, with the first rail's objection, if no rail has a usable port.
Route open_verbs(Runtime& runtime, const RouteRequest& request, std::span<const Rail> rails,
                 const std::string& why) {
  std::vector<Rail> usable;
  std::string ports;
  std::exception_ptr objection;
  for (const Rail& rail : rails) {
    try {
      const verbs::Port port = verbs::find_port(tether::Address(rail).source(), request.descriptor.partition);
      runtime.domains().of(port.adapter);
      runtime.tether(only_copy(request.descriptor).server, rail)
          ->use_port(port.interface.name, port.partition);
      ports += (ports.empty() ? "" : " and ") + port.name;
      usable.push_back(rail);
    } catch (const Error&) {
      if (!objection) objection = std::current_exception();
    }
  }
  if (usable.empty()) std::rethrow_exception(objection);
  return open_remote(runtime, request, usable, Path::verbs, verbs::provider,
                     fmt::format("native verbs carry it on {}, because {}", ports, why));
}

Route open_fabric(Runtime& runtime, const RouteRequest& request, std::span<const Rail> rails,
                  const std::string& why, bool verbs_failed) {
  std::string refusals;
  for (const fabric::Verdict& verdict : fabric::survey(runtime.config().fabric)) {
    std::string objection = verdict.objection;
    // What keeps native verbs from an adapter keeps libfabric from it too.
    if (objection.empty() && verbs_failed && fabric::core_of(verdict.provider) == "verbs") continue;
    try {
      if (objection.empty()) {
        return open_remote(
            runtime, request, rails, Path::fabric, verdict.provider,
            fmt::format("libfabric's {} carries it, because {}{}", verdict.provider, why, refusals));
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

// The best path that is not a mapping, or else the one that is `forced`.
Route open_across(Runtime& runtime, const RouteRequest& request, std::optional<Path> forced,
                  const std::string& why) {
  const std::vector<Rail> rails = rails_of(only_copy(request.descriptor), Rail::Kind::ip);
  if (rails.empty())
    base::fail(Errc::no_path, "no path to the region is open: {}, and it has no fabric address", why);
  // Whoever names a provider means libfabric.
  if (forced ? forced == Path::fabric
             : !verbs::has_adapters() || fabric::is_asked_for(runtime.config().fabric))
    return open_fabric(runtime, request, rails, why, false);
  try {
    return open_verbs(runtime, request, rails, why);
  } catch (const Error& error) {
    if (error.code() != Errc::no_path) throw;
    if (forced) base::fail(Errc::no_path, "{}, but {}", why, error.what());
    Route route =
        open_fabric(runtime, request, rails, fmt::format("{}; not verbs: {}", why, error.what()), true);
    runtime.log_once(base::LogLevel::warning, "RDMA is not used: " + route.reason);
    return route;
  }
}

}  // namespace

const base::Copy& only_copy(const base::Descriptor& descriptor) {
  if (descriptor.extents.size() != 1 || descriptor.extents[0].copies.size() != 1) {
    base::fail(Errc::unsupported, "the region has several extents or addresses, which needs a newer libweft");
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
  const base::Ordering ordering = only_copy(descriptor).ordering;
  if (ordering != base::Ordering::none) message.flags |= Message::ordered;
  if (ordering == base::Ordering::mirrored) message.flags |= Message::mirrored;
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
  if (only_copy(request.descriptor).space) return open_block(runtime, request);
  if (only_copy(request.descriptor).device) return open_device(runtime, request);
  const std::optional<Path> forced = request.mappable ? Path::mapped : runtime.config().transport;
  if (forced == Path::fabric || forced == Path::verbs) {
    const std::string why = fmt::format("the transport is set to {}", base::name_of(*forced));
    if (!request.embedded) return open_across(runtime, request, forced, why);
    base::Descriptor own = request.descriptor;
    runtime.server().listen();
    runtime.server().update(own);
    return open_across(runtime, {own, false, request.writable, true, request.listener}, forced, why);
  }
  if (forced && forced != Path::mapped) {
    base::fail(Errc::no_path, "the transport is set to {}, which does not carry memory; use verbs or fabric",
               base::name_of(*forced));
  }
  if (request.embedded) return route_in_place(runtime, request.descriptor.token, request.writable);

  const base::Copy& copy = only_copy(request.descriptor);
  const std::string why = why_not_mappable(copy);
  if (why.empty()) return open_mapped(runtime, request);
  if (forced) base::fail(Errc::no_path, "the region cannot be mapped, because {}", why);

  Route route = open_across(runtime, request, std::nullopt, why);
  // Another host's memory, and private memory, have no better path to fall back from.
  const bool fell_back = copy.host == base::host_identity() && !rails_of(copy, Rail::Kind::local).empty();
  runtime.log_once(fell_back ? base::LogLevel::warning : base::LogLevel::info,
                   "a region is not mapped: " + route.reason);
  return route;
}

}  // namespace weft::runtime
