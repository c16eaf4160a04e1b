// An endpoint's set-up, and what its courier needs of it.
#include "adapters/libfabric/endpoint.hpp"

#include <rdma/fi_cm.h>

#include "adapters/libfabric/calls.hpp"
#include "adapters/libfabric/groups.hpp"
#include "adapters/libfabric/regions.hpp"
#include "adapters/libfabric/statistics.hpp"
#include "runtime/region.hpp"

namespace weft::provider {
namespace {

int get_option(fid* endpoint, int level, int name, void* value, std::size_t* size) noexcept {
  if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV) return -FI_ENOPROTOOPT;
  if (std::exchange(*size, sizeof(std::size_t)) < sizeof(std::size_t)) return -FI_ETOOSMALL;
  return Endpoint::enter(endpoint, [&](Endpoint& self) {
    std::memcpy(value, &self.courier().least_shared_room(), *size);
    return 0;
  });
}

int set_option(fid* endpoint, int level, int name, const void* value, std::size_t size) noexcept {
  if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV) return -FI_ENOPROTOOPT;
  if (size != sizeof(std::size_t)) return -FI_EINVAL;
  return Endpoint::enter(endpoint, [&](Endpoint& self) {
    std::memcpy(&self.courier().least_shared_room(), value, size);
    return 0;
  });
}

// What has been matched or sent is too late to cancel, which libfabric does not count as an error.
constinit fi_ops_ep endpoint_calls{.size = sizeof(fi_ops_ep),
                                   .cancel =
                                       [](fid* endpoint, void* context) {
                                         return Endpoint::start(&Endpoint::of(endpoint), [&](Endpoint& self) {
                                           self.courier().cancel(context);
                                           return ssize_t{0};
                                         });
                                       },
                                   .getopt = get_option,
                                   .setopt = set_option,
                                   .tx_ctx = unsupported,
                                   .rx_ctx = unsupported,
                                   .rx_size_left = unsupported,
                                   .tx_size_left = unsupported};

constinit fi_ops_cm connection_calls{.size = sizeof(fi_ops_cm),
                                     .setname = unsupported,
                                     .getname =
                                         [](fid* endpoint, void* buffer, std::size_t* size) {
                                           return copy_name(Endpoint::of(endpoint).courier().name(), buffer,
                                                            *size);
                                         },
                                     .getpeer = unsupported,
                                     .connect = unsupported,
                                     .listen = unsupported,
                                     .accept = unsupported,
                                     .reject = unsupported,
                                     .shutdown = unsupported,
                                     .join = join};

courier::RingMemory memory_of(std::unique_ptr<runtime::Region> region) {
  const program::Memory& memory = region->memory();
  return {{memory.base, memory.bounds.size}, std::move(region)};
}

}  // namespace

Endpoint::Endpoint(Domain& domain, const fi_info& info, void* context)
    : Member(domain, FI_CLASS_EP, context),
      caps_(info.caps),
      courier_(std::make_unique<courier::Courier>(domain.config(), static_cast<Host&>(*this))) {
  ops = &endpoint_calls;
  cm = &connection_calls;
  msg = &message_calls;
  tagged = &tagged_calls;
  rma = &memory_calls;
  atomic = &atomic_calls;
  collective = &collective_calls;
  if (info.tx_attr != nullptr) transmit_.flags = info.tx_attr->op_flags;
  if (info.rx_attr != nullptr) receive_.flags = info.rx_attr->op_flags;
  if (domain.config().provider.stats) Statistics::get().add(courier_->traffic());
}

Endpoint::~Endpoint() {
  const Domain::Lock lock(domain());
  domain().remove(*this);
  domain().unwatch(courier_->wait_fd());
  if (addresses_) addresses_->caches.erase(&peers_);
  enabled_ = false;
  regions_.reset();
  claimed_.clear();
  if (chain_) {
    for (courier::Operation* step : chain_->operations) courier_->drop(*step);
  }
  courier_->close();
  if (domain().config().provider.stats) Statistics::get().settle(courier_->traffic());
  courier_.reset();
}

int Endpoint::bind(::fid& other, std::uint64_t flags) {
  if (enabled_) return -FI_EOPBADSTATE;
  if (EventQueue* queue = EventQueue::checked(&other)) {
    domain().share_with(*queue);
    events_ = Use(*queue);
    return 0;
  }
  const Domain::Lock lock(domain());
  if (AddressVector* vector = AddressVector::checked(&other)) {
    if (addresses_ || &vector->domain() != &domain()) return addresses_ ? -FI_EINVAL : -FI_EDOMAIN;
    vector->caches.insert(&peers_);
    addresses_ = Use(*vector);
  } else if (CompletionQueue* queue = CompletionQueue::checked(&other)) {
    if (&queue->domain() != &domain()) return -FI_EDOMAIN;
    if ((flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION)) != 0) return -FI_EBADFLAGS;
    for (const auto& [side, flag] : {std::pair(&transmit_, FI_TRANSMIT), std::pair(&receive_, FI_RECV)}) {
      if ((flags & flag) == 0) continue;
      side->queue = Use(*queue);
      side->always = (flags & FI_SELECTIVE_COMPLETION) != 0 ? 0 : FI_COMPLETION;
    }
  } else if (Counter* counter = Counter::checked(&other)) {
    if (&counter->domain() != &domain()) return -FI_EDOMAIN;
    constexpr std::array counted{FI_SEND, FI_RECV, FI_READ, FI_WRITE, FI_REMOTE_READ, FI_REMOTE_WRITE};
    for (std::size_t i = 0; i < counted.size(); ++i) {
      if ((flags & counted[i]) != 0) counters_[i] = Use(*counter);
    }
  } else {
    return -FI_EINVAL;
  }
  return 0;
}

int Endpoint::control(int command, void* argument) {
  const Domain::Lock lock(domain());
  if (command == FI_ENABLE) return enable();
  if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG) return -FI_ENOSYS;
  std::uint64_t& flags = *static_cast<std::uint64_t*>(argument);
  const std::uint64_t direction = flags & (FI_TRANSMIT | FI_RECV);
  if (direction != FI_TRANSMIT && direction != FI_RECV) return -FI_EINVAL;
  Side& side = direction == FI_TRANSMIT ? transmit_ : receive_;
  command == FI_GETOPSFLAG ? flags = side.flags : side.flags = flags & ~direction;
  return 0;
}

int Endpoint::enable() {
  if (enabled_) return 0;
  if (!addresses_) return -FI_ENOAV;
  if (domain().is_waitable()) courier_->allow_sleep();
  domain().watch(courier_->wait_fd());
  domain().add(*this);
  enabled_ = true;
  domain().stir();
  return 0;
}

courier::Peer* Endpoint::look_up(fi_addr_t address) {
  const courier::Name* const name = enabled_ ? addresses_->name_at(address) : nullptr;
  if (name == nullptr) return nullptr;
  if (address >= peers_.size()) peers_.resize(addresses_->size());
  return peers_[address] = &courier_->peer(*name);
}

Groups& Endpoint::groups() {
  has_more_ = true;
  if (!groups_) groups_ = std::make_unique<Groups>(*this);
  return *groups_;
}

Regions& Endpoint::regions() {
  has_more_ = true;
  if (!regions_) regions_ = std::make_unique<Regions>(domain(), *courier_);
  return *regions_;
}

bool Endpoint::progress_the_rest() {
  const bool worked = groups_ && groups_->advance();
  return (regions_ && regions_->progress()) || worked;
}

bool Endpoint::may_sleep() {
  return !progress_the_rest() && courier_->may_sleep() && (!regions_ || regions_->may_sleep());
}

// In a pool, the reader takes a lease of its own on the ring, so that the memory lasts until both let go.
courier::RingMemory Endpoint::lease(std::uint64_t size_bytes) {
  const std::shared_ptr<runtime::Runtime>& runtime = domain().runtime();
  const std::string& pool = domain().config().provider.pool;
  const std::string name = pool.empty() ? "" : "ring-" + base::random_hex(16);
  std::unique_ptr<runtime::Region> region = runtime::Region::of_lease(
      runtime,
      runtime->leases().acquire({.size_bytes = size_bytes, .mappable = true, .pool = pool, .name = name}),
      {.mappable = true});
  base::Fd file = pool.empty() ? region->share_own_memory() : base::Fd();
  courier::RingMemory memory = memory_of(std::move(region));
  memory.name = name;
  memory.file = std::move(file);
  return memory;
}

courier::RingMemory Endpoint::attach(const std::string& name) {
  if (domain().config().provider.pool.empty())
    base::fail(Errc::no_path, "its ring lies in a pool, and provider.pool is not set here");
  const std::shared_ptr<runtime::Runtime>& runtime = domain().runtime();
  return memory_of(runtime::Region::of_lease(
      runtime, runtime->leases().attach(name, base::Rights::read_write, true), {.mappable = true}));
}

courier::Target* Endpoint::find_target(std::uint64_t key) {
  const auto found = domain().targets.find(key);
  return found == domain().targets.end() ? nullptr : found->second;
}

void Endpoint::on_lost(const courier::Peer& peer, bool said_goodbye) {
  if (said_goodbye || !enabled_) return;
  domain().post_event(FI_WEFT_PEER_GONE, addresses_->address_of(peer.name),
                      fmt::format("{}: {}", peer.name.text(), weft_status_text(peer.status)));
}

}  // namespace weft::provider
