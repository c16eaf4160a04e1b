// The paths that end in a pointer.
#include "base/host.hpp"
#include "runtime/route.hpp"

namespace weft::runtime {
namespace {

using mapped::Terms;

std::span<std::byte> map_stored(Route& route, int fd, const Terms& terms) {
  route.pmem =
      std::make_unique<mapped::PmemMapping>(fd, terms.offset, terms.length, route.memory.bounds.writable);
  if (route.memory.bounds.persistent) {
    route.memory.persistence = route.pmem.get();
    route.reason += fmt::format("; a persist {}", route.pmem->rule());
  }
  return route.pmem->bytes();
}

}  // namespace

std::string why_not_mappable(const base::Copy& copy) {
  if (copy.ordering == base::Ordering::mirrored) return "it is mirrored";
  if (copy.ordering == base::Ordering::moving) return "it is being moved";
  if (copy.host != base::host_identity())
    return "its memory is on another host, or in another network namespace";
  if (copy.guarded)
    return "it lies on a DAX device, and this tenant is neither that pool's `tenant` nor `trusted`";
  if (rails_of(copy, base::Rail::Kind::local).empty()) return "it is another process's private memory";
  return {};
}

Route route_of(const tether::Message& reply) {
  return {.memory = {.bounds = {reply.size_bytes, (reply.flags & tether::Message::writable) != 0,
                                reply.terms.has(Terms::persistent)}},
          .page_bytes = reply.page_bytes,
          .node = reply.node};
}

Route open_mapped(Runtime& runtime, const RouteRequest& request) {
  tether::Parcel reply;
  Route route =
      attach(runtime, request, rails_of(only_copy(request.descriptor), base::Rail::Kind::local), {}, reply);
  // The kernel drops a descriptor that the receiver has no room for.
  if (!reply.fd) base::fail_system("receive the region's memory", EMFILE);
  route.reason = "mapped into this process, the best path";
  const Terms& terms = reply.message.terms;
  if (!terms.has(Terms::stored))
    route.mapping =
        mapped::Mapping::of_segment(reply.fd.get(), route.memory.bounds.writable, route.page_bytes);
  const std::span bytes =
      terms.has(Terms::stored) ? map_stored(route, reply.fd.get(), terms) : route.mapping.bytes();
  if (bytes.size() < route.memory.bounds.size) {
    base::fail(Errc::malformed, "the memory server sent less memory than the region has");
  }
  route.memory.base = bytes.data();
  if (!terms.has(Terms::on_device)) route.file = std::move(reply.fd);
  return route;
}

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
    route.mapping = mapped::Mapping::of_segment(chunk.share(*grant, false).get(), false, route.page_bytes);
    route.memory.base = route.mapping.data();
  }
  return route;
}

}  // namespace weft::runtime
