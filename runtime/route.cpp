#include "runtime/route.hpp"

#include "base/host.hpp"
#include "base/units.hpp"
#include "transports/fabric/survey.hpp"

namespace weft::runtime {
namespace {

using base::Rail;
using tether::Message;

// A server's first fabric client waits for it to load libfabric.
constexpr std::chrono::seconds start_up_allowance{3};

const base::Copy& only_copy(const base::Descriptor& descriptor) {
  if (descriptor.extents.size() != 1 || descriptor.extents[0].copies.size() != 1) {
    base::fail(Errc::unsupported, "the region is striped or mirrored, which needs a newer libweft");
  }
  return descriptor.extents[0].copies[0];
}

const Rail* find_rail(const base::Copy& copy, Rail::Kind kind) noexcept {
  const auto found =
      std::find_if(copy.rails.begin(), copy.rails.end(), [=](const Rail& r) { return r.kind == kind; });
  return found == copy.rails.end() ? nullptr : &*found;
}

// Empty if it can be mapped.
std::string why_not_mappable(const base::Copy& copy) {
  if (copy.host != base::host_identity())
    return "its memory is on another host, or in another network namespace";
  if (find_rail(copy, Rail::Kind::local) == nullptr) return "it is another process's private memory";
  return {};
}

Route attach(Runtime& runtime, const RouteRequest& request, const Rail& rail, const std::string& provider) {
  const base::Descriptor& descriptor = request.descriptor;
  const bool map = provider.empty();
  Message message{.epoch = descriptor.epoch, .token = descriptor.token};
  message.flags = (map ? Message::map : 0) | (request.writable ? Message::writable : 0);
  message.provider.set(provider);

  Route route;
  tether::Parcel reply;
  route.attachment = std::make_unique<tether::Attachment>(
      runtime.tether(only_copy(descriptor).server, rail), message,
      runtime.config().timeout + start_up_allowance, request.listener, reply);
  route.memory.bounds = {reply.message.size_bytes, (reply.message.flags & Message::writable) != 0};
  route.page_bytes = reply.message.page_bytes;
  route.node = reply.message.node;
  if (!map) return route;

  // The kernel drops a descriptor that the receiver has no room for.
  if (!reply.fd) base::fail_system("receive the region's memory", EMFILE);
  route.mapping = mapped::Mapping::of_segment(reply.fd.get(), route.memory.bounds.writable, route.page_bytes);
  if (route.mapping.bytes().size() < route.memory.bounds.size) {
    base::fail(Errc::malformed, "the memory server sent less memory than the region has");
  }
  route.memory.base = route.mapping.data();
  route.file = std::move(reply.fd);
  route.reason = "mapped into this process, the best path";
  return route;
}

Route open_fabric(Runtime& runtime, const RouteRequest& request, const std::string& why) {
  const Rail* const rail = find_rail(only_copy(request.descriptor), Rail::Kind::ip);
  if (rail == nullptr)
    base::fail(Errc::no_path, "no path to the region is open: {}, and it has no fabric address", why);

  std::string refusals;
  for (const fabric::Verdict& verdict : fabric::survey(runtime.config().fabric)) {
    std::string objection = verdict.objection;
    try {
      if (objection.empty()) {
        Route route = attach(runtime, request, *rail, verdict.provider);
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

Route route_in_place(Runtime& runtime, const base::Token& token, bool writable) {
  const std::shared_ptr<const server::Grant> grant = runtime.server().find(token);
  if (!grant) base::fail(Errc::lease_ended, "the lease has ended");
  const server::Chunk& chunk = *grant->chunk;
  Route route{.reason = "in this process's own memory, the best path",
              .memory = chunk.memory(writable),
              .page_bytes = chunk.page_bytes(),
              .node = chunk.node(),
              .own_chunk = grant->chunk};
  if (!writable) {
    route.mapping = mapped::Mapping::of_segment(chunk.segment()->share(false).get(), false, route.page_bytes);
    route.memory.base = route.mapping.data();
  }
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
  if (why.empty()) return attach(runtime, request, *find_rail(copy, Rail::Kind::local), {});
  if (forced) base::fail(Errc::no_path, "the region cannot be mapped, because {}", why);

  Route route = open_fabric(runtime, request, why);
  // Private memory has no better path to fall back from.
  const bool fell_back = find_rail(copy, Rail::Kind::local) != nullptr;
  runtime.log_once(fell_back ? base::LogLevel::warning : base::LogLevel::info,
                   "a region is not mapped: " + route.reason);
  return route;
}

}  // namespace weft::runtime
