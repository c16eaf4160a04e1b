#include "runtime/region.hpp"

#include "runtime/queue.hpp"
#include "transports/fabric/library.hpp"
#include "transports/nvme/host/controller.hpp"

namespace weft::runtime {
namespace {

std::atomic<std::uint64_t> last_region_id = 0;

}  // namespace

Region::Region(std::shared_ptr<Runtime> runtime, Access access, const Region* whole)
    : runtime_(std::move(runtime)), id_(whole != nullptr ? whole->id_ : ++last_region_id), access_(access) {}

std::unique_ptr<Region> Region::of_lease(std::shared_ptr<Runtime> runtime, control::Lease lease,
                                         Access access) {
  return holding(std::make_unique<Region>(std::move(runtime), access), std::move(lease));
}

std::unique_ptr<Region> Region::of_name(const std::shared_ptr<Runtime>& runtime, const std::string& name,
                                        Access access) {
  control::Client& leases = runtime->leases();
  const base::Rights rights = access.read_only ? base::Rights::read : base::Rights::read_write;
  base::Striping striping;
  try {
    const bool stays = access.mappable || runtime->config().transport == Path::mapped;
    return of_lease(runtime, leases.attach(name, rights, stays), access);
  } catch (const Error& error) {
    if (error.code() != Errc::not_found || (striping = leases.striping_of(name)).count == 1) throw;
  }
  auto whole = std::make_unique<Region>(runtime, access);
  std::vector<const Route*> routes;
  for (unsigned index = 0; index < striping.count; ++index) {
    auto stripe = std::make_unique<Region>(runtime, access, whole.get());
    stripe = holding(std::move(stripe), leases.attach(striping.name_of(name, index), rights));
    routes.push_back(&whole->stripes_.emplace_back(std::move(stripe))->route());
  }
  whole->adopt(join_stripes(routes));
  return whole;
}

std::unique_ptr<Region> Region::holding(std::unique_ptr<Region> region, control::Lease lease) {
  const base::Config& config = region->runtime_->config();
  const base::Copy& copy = lease.descriptor.extents.at(0).copies.at(0);
  region->lease_ = lease.id;
  region->can_move_ = !config.service.empty() && !copy.space && !copy.device && !region->access_.mappable &&
                      config.transport != Path::mapped;
  // The pursuer's thread may be the first to need the fabric.
  if (region->can_move_) fabric::Library::prepare();
  region->mirrored_ = copy.ordering == base::Ordering::mirrored;
  region->runtime_->watch(*region->lease_, *region);
  region->open_lease(lease);
  if (lease.uncleared) region->clear();
  return region;
}

std::unique_ptr<Region> Region::of_ticket(std::shared_ptr<Runtime> runtime, std::string_view ticket,
                                          Access access) {
  auto region = std::make_unique<Region>(std::move(runtime), access);
  region->descriptor_ = base::parse_descriptor(ticket);
  region->adopt(region->open(region->descriptor_));
  return region;
}

std::unique_ptr<Region> Region::exposing(std::shared_ptr<Runtime> runtime, std::span<std::byte> memory,
                                         bool peers_may_write) {
  if (memory.empty() || memory.data() == nullptr)
    base::fail(Errc::invalid_argument, "there is no memory to expose");
  if (reinterpret_cast<std::uintptr_t>(memory.data()) % sizeof(std::uint64_t) != 0) {
    base::fail(Errc::misaligned, "exposed memory must start at a multiple of 8, so that atomics on it work");
  }
  auto region = std::make_unique<Region>(std::move(runtime), Access{.mappable = true});
  server::MemoryServer& server = region->runtime_->server();
  server.listen();
  region->serve(server.expose(memory), peers_may_write ? base::Rights::read_write : base::Rights::read);
  return region;
}

std::unique_ptr<Region> Region::unleased(std::shared_ptr<Runtime> runtime, std::uint64_t size_bytes) {
  auto region = std::make_unique<Region>(std::move(runtime), Access{.mappable = true});
  const base::PoolConfig source{.name = "own", .huge_pages = base::HugePages::never};
  region->serve(region->runtime_->server().create(source, size_bytes, {}), base::Rights::read_write);
  return region;
}

std::unique_ptr<Region> Region::of_target(std::shared_ptr<Runtime> runtime, const weft_nvme_target& target) {
  auto region = std::make_unique<Region>(std::move(runtime), Access{});
  region->descriptor_ = descriptor_of(target);
  region->adopt(region->open(region->descriptor_));
  complete(region->descriptor_, region->route());
  return region;
}

std::unique_ptr<Region> Region::of_window(std::shared_ptr<Runtime> runtime, const weft_window& window) {
  auto region = std::make_unique<Region>(std::move(runtime), Access{.mappable = true});
  region->adopt(open_window(*region->runtime_, window));
  return region;
}

Region::~Region() {
  if (lease_) runtime_->unwatch(*lease_);
  {
    const std::scoped_lock lock(mutex_);
    ended_ = true;
  }
  if (can_move_) runtime_->pursuer().give_up(*this);
  // Lets go first, or the memory would stay set aside after its lease has been returned.
  if (route().controller) route().controller->close();
  {
    // A server's news may still come.
    const std::scoped_lock lock(mutex_);
    route_.load()->controller.reset();
  }
  for (Route& route : routes_) {
    route.unmap();
    route.own_chunk.reset();
    route.attachments.reset();
    route.stripes.reset();
  }
  if (lease_) runtime_->leases().release(*lease_);
  if (exposed_) runtime_->server().destroy(*exposed_);
}

Route Region::open(const base::Descriptor& descriptor) {
  std::function<base::Descriptor()> describe;
  if (lease_) describe = [this] { return runtime_->leases().describe(*lease_); };
  Route route =
      open_route(*runtime_, {.descriptor = descriptor,
                             .mappable = access_.mappable,
                             .writable = !access_.read_only && descriptor.rights == base::Rights::read_write,
                             .embedded = lease_ && runtime_->config().service.empty(),
                             .listener = [this](auto news, const auto& text) { on_server_news(news, text); },
                             .describe = std::move(describe)});
  if (!access_.keep_file && !route.memory.bounds.persistent) route.file.reset();
  return route;
}

void Region::serve(base::ChunkId chunk, base::Rights rights_of_peers) {
  exposed_ = chunk;
  descriptor_ = runtime_->server().grant(chunk, {rights_of_peers});
  adopt(route_in_place(*runtime_, descriptor_.token, true));
}

void Region::clear() {
  const weft_op zeros{
      .struct_size = sizeof zeros, .kind = WEFT_OP_ZERO, .region = this, .size = memory().bounds.size};
  if (is_mapped()) {
    std::fill_n(memory().base, memory().bounds.size, std::byte{0});
  } else if (const base::Status status = Queue(runtime_, {.depth = 1}).execute(zeros)) {
    base::fail(static_cast<Errc>(status), "cannot clear the new region in {}: {}", route().pool,
               weft_status_text(status));
  }
  runtime_->leases().confirm_cleared(lease_.value());
}

void Region::adopt(Route route) {
  const std::scoped_lock lock(mutex_);
  set_view(0, 0);
  route_ = &routes_.emplace_back(std::move(route));
  // The inline paths neither publish nor refresh.
  if (!is_mapped() || ended_ || memory().coherence != nullptr) return;
  const program::Bounds& bounds = memory().bounds;
  view.base = reinterpret_cast<unsigned char*>(memory().base);
  set_view(bounds.size, bounds.writable ? bounds.size : 0);
}

void Region::set_view(std::uint64_t readable, std::uint64_t writable) noexcept {
  std::atomic_ref(view.readable) = readable;
  std::atomic_ref(view.writable) = writable;
}

weft_region_info Region::info() const noexcept {
  const Route& now = route();
  const program::Memory& memory = now.memory;
  return {.id = id_,
          .size = memory.bounds.size,
          .data = access_.mappable ? memory.base : nullptr,
          .pool = now.pool.c_str(),
          .path_reason = now.reason.c_str(),
          .page_size = now.page_bytes,
          .node = now.node,
          .flags = (memory.bounds.writable ? 0U : unsigned{WEFT_READ_ONLY}) |
                   (memory.bounds.persistent ? unsigned{WEFT_PERSISTENT} : 0U) |
                   (memory.coherence != nullptr ? unsigned{WEFT_NOT_COHERENT} : 0U) |
                   (memory.bounds.block ? unsigned{WEFT_BLOCK} : 0U) |
                   (mirrored_ ? unsigned{WEFT_MIRRORED} : 0U),
          .path = static_cast<weft_path>(now.path),
          .block_size = now.block_bytes};
}

const std::string& Region::ticket() {
  runtime_->check_process();
  if (is_window())
    base::fail(Errc::unsupported, "a window has no ticket; map it in the other process, with another rank");
  if (route().stripes)
    base::fail(Errc::unsupported,
               "a striped region has no ticket; attach to it by name in the other process");
  if (mirrored_)
    base::fail(Errc::unsupported,
               "a mirror has no ticket, since only the service can say which copy serves; give it a name, "
               "and attach to that");
  const std::scoped_lock routing(routing_);
  if (!memory().bounds.writable && descriptor_.rights != base::Rights::read) {
    base::fail(Errc::unsupported,
               "this read-only region came from a ticket that allows writing, and so would its own; take a "
               "ticket from a holder that attached read-only");
  }
  // Its bearer could not follow the region.
  if (can_move_ && !stays_ && !ended_) {
    reroute(runtime_->leases().locate(lease_.value(), true));
    stays_ = true;
  }
  base::Descriptor descriptor = descriptor_;
  if (server::MemoryServer& server = runtime_->server(); server.find(descriptor.token)) {
    server.listen();
    server.update(descriptor);
  }
  const std::scoped_lock lock(mutex_);
  if (ticket_.empty()) ticket_ = base::to_text(descriptor);
  return ticket_;
}

base::Fd Region::share_own_memory() const {
  const std::shared_ptr<const server::Grant> grant = runtime_->server().find(descriptor_.token);
  if (!grant) base::fail(Errc::lease_ended, "the lease has ended");
  return grant->chunk->share(*grant, true);
}

void Region::on_news(control::LeaseNews news, const std::string& reason) {
  using enum control::LeaseNews;
  const std::scoped_lock lock(mutex_);
  if ((news == moved || news == copy_lost) && !ended_) pursue();
  if (news == moved) return;
  if (news == pool_degraded) {
    const char* const cure =
        can_move_ && !stays_ ? "" : "; this region cannot be moved, so copy it and release it";
    return runtime_->events().post(WEFT_EVENT_POOL_DEGRADED, id_, reason + cure);
  }
  if (news != lost)
    return runtime_->events().post(news == copy_lost ? WEFT_EVENT_COPY_LOST : WEFT_EVENT_COPY_REBUILT, id_,
                                   reason);
  // A mapping that has outlived its server can never be anyone else's, and holds the only copy of the data.
  // A persistent one has a new server by now, which could not take it back.
  lose(reason, !(server_gone_ && is_mapped() && !memory().bounds.persistent));
}

void Region::on_server_news(tether::Attachments::News news, const std::string& text) {
  using News = tether::Attachments::News;
  const std::scoped_lock lock(mutex_);
  if (can_move_ && (news == News::outdated || (mirrored_ && news == News::server_gone))) {
    if (!ended_) pursue();
    return;
  }
  if (news == News::revoked || news == News::outdated) return lose(text, true);
  server_gone_ = news == News::server_gone;
  runtime_->events().post(server_gone_ ? WEFT_EVENT_PEER_GONE : WEFT_EVENT_PATH_CHANGED, id_, text);
}

void Region::lose(std::string_view reason, bool close) {
  if (close) {
    ended_ = true;
    set_view(0, 0);
    if (route().controller) route().controller->end_lease();
  }
  if (!std::exchange(loss_reported_, true)) runtime_->events().post(WEFT_EVENT_LEASE_LOST, id_, reason);
}

}  // namespace weft::runtime
