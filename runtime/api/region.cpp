// <weft/c/region.h>
#include "runtime/region.hpp"

#include <weft/c/queue.h>

#include "runtime/api/boundary.hpp"

using namespace weft;
using namespace weft::runtime::api;
using runtime::Region;

namespace {

Region::Access access_of(std::uint32_t flags) {
  check_flags(flags, WEFT_MAPPABLE | WEFT_READ_ONLY);
  return {(flags & WEFT_MAPPABLE) != 0, (flags & WEFT_READ_ONLY) != 0};
}

control::LeaseRequest lease_request_of(const weft_request& request, const base::Config& config) {
  check_flags(request.flags, WEFT_MAPPABLE | WEFT_KEEP | WEFT_ON_NODE | WEFT_PERSISTENT | WEFT_BLOCK);
  const bool block = (request.flags & WEFT_BLOCK) != 0;
  const std::uint32_t tier = request.tier;
  if (tier > WEFT_TIER_PERSISTENT) base::fail(Errc::invalid_argument, "{} is not a weft_tier", tier);
  return {.size_bytes = request.size,
          .mappable = (request.flags & WEFT_MAPPABLE) != 0 || (!block && config.transport == Path::mapped),
          .tier = static_cast<Tier>(tier),
          .node = (request.flags & WEFT_ON_NODE) != 0 ? std::optional(request.node) : std::nullopt,
          .pool = request.pool == nullptr ? "" : request.pool,
          .name = request.name == nullptr ? "" : request.name,
          .keep = (request.flags & WEFT_KEEP) != 0,
          .persistent = (request.flags & WEFT_PERSISTENT) != 0,
          .block = block,
          .copies = std::max(request.copies, 1U)};
}

// Checks what every call that makes a region takes, before anything is leased.
template <class Make>
weft_status make_region(weft_runtime* runtime, weft_region** region, Make make) noexcept {
  return guard([&] {
    weft_region*& result = required(region, "region");
    result = make(core_of(runtime)).release();
  });
}

// Keeps this host's cache in step with the others', for loads and stores that weft does not see.
weft_status synchronise(const weft_region* handle, std::uint64_t offset, std::uint64_t size,
                        void (program::Coherence::*step)(program::Range) const noexcept) noexcept {
  if (handle == nullptr) return WEFT_ERROR_INVALID_ARGUMENT;
  const Region& region = runtime::region_of(handle);
  if (region.ended()) return WEFT_ERROR_LEASE_ENDED;
  const program::Memory& memory = region.memory();
  if (const weft_status status = memory.bounds.check(offset, size, false)) return status;
  // A publish pairs with the refresh of whoever reads the range next.
  WEFT_ORDER(__ATOMIC_ACQ_REL);
  if (memory.coherence != nullptr) (memory.coherence->*step)({memory.base + offset, size});
  return WEFT_OK;
}

}  // namespace

weft_status weft_acquire(weft_runtime* runtime, const weft_request* request, weft_region** region) {
  return make_region(runtime, region, [&](const auto& core) {
    const weft_request given = read_struct(&required(request, "request"));
    const control::LeaseRequest wanted = lease_request_of(given, core->config());
    control::Lease lease = core->leases().acquire(wanted);
    try {
      return Region::of_lease(core, std::move(lease), {.mappable = (given.flags & WEFT_MAPPABLE) != 0});
    } catch (const Error&) {
      // Kept memory would outlast the call that failed to give it.
      if (wanted.kept()) guard([&] { core->leases().release_name(wanted.name); });
      throw;
    }
  });
}

weft_status weft_attach(weft_runtime* runtime, const char* name, uint32_t flags, weft_region** region) {
  return make_region(runtime, region, [&](const auto& core) {
    return Region::of_name(core, &required(name, "name"), access_of(flags));
  });
}

weft_status weft_expose(weft_runtime* runtime, void* data, size_t size, uint32_t flags,
                        weft_region** region) {
  return make_region(runtime, region, [&](const auto& core) {
    check_flags(flags, WEFT_READ_ONLY);
    return Region::exposing(core, {static_cast<std::byte*>(data), size}, flags == 0);
  });
}

weft_status weft_redeem(weft_runtime* runtime, const char* ticket, uint32_t flags, weft_region** region) {
  return make_region(runtime, region, [&](const auto& core) {
    return Region::of_ticket(core, &required(ticket, "ticket"), access_of(flags));
  });
}

weft_status weft_connect_nvme(weft_runtime* runtime, const weft_nvme_target* target, weft_region** region) {
  return make_region(runtime, region, [&](const auto& core) {
    const weft_nvme_target given = read_struct(&required(target, "target"));
    check_flags(given.flags, WEFT_READ_ONLY | WEFT_RDMA | WEFT_HEADER_DIGESTS | WEFT_DATA_DIGESTS);
    return Region::of_target(core, given);
  });
}

weft_status weft_map_window(weft_runtime* runtime, const weft_window* window, weft_region** region) {
  return make_region(runtime, region, [&](const auto& core) {
    const weft_window given = read_struct(&required(window, "window"));
    check_flags(given.flags, WEFT_NOT_COHERENT);
    return Region::of_window(core, given);
  });
}

void weft_release(weft_region* region) { runtime::destroy_unless_inherited(static_cast<Region*>(region)); }

weft_status weft_release_name(weft_runtime* runtime, const char* name) {
  return guard([&] { core_of(runtime)->leases().release_name(&required(name, "name")); });
}

weft_status weft_region_ticket(weft_region* region, const char** ticket) {
  return guard([&] {
    required(ticket, "ticket") = static_cast<Region&>(required(region, "region")).ticket().c_str();
  });
}

weft_status weft_persist(weft_queue* queue, const weft_region* region, uint64_t offset, uint64_t size) {
  const weft_op op{
      .struct_size = sizeof op, .kind = WEFT_OP_PERSIST, .region = region, .offset = offset, .size = size};
  return weft_execute(queue, &op);
}

weft_status weft_publish(const weft_region* region, uint64_t offset, uint64_t size) {
  return synchronise(region, offset, size, &program::Coherence::publish);
}

weft_status weft_refresh(const weft_region* region, uint64_t offset, uint64_t size) {
  return synchronise(region, offset, size, &program::Coherence::refresh);
}

weft_status weft_receive(weft_region* region, void* buffer, size_t capacity, uint64_t timeout_ns,
                         size_t* size) {
  if (region == nullptr || buffer == nullptr || size == nullptr || capacity < WEFT_MAX_MESSAGE) {
    return WEFT_ERROR_INVALID_ARGUMENT;
  }
  if (runtime::region_of(region).birth().inherited()) return WEFT_ERROR_FORKED;
  program::Inbox* const inbox = runtime::region_of(region).memory().inbox;
  return inbox == nullptr ? WEFT_ERROR_UNSUPPORTED
                          : inbox->pop(static_cast<std::byte*>(buffer), timeout_ns, *size);
}

void weft_region_query(const weft_region* region, weft_region_info* info) {
  write_struct(info, runtime::region_of(region).info());
}
