#include "adapters/libfabric/domain.hpp"

#include <weft/fi_ext.h>

#include "adapters/libfabric/calls.hpp"
#include "adapters/libfabric/endpoint.hpp"
#include "runtime/runtime.hpp"

namespace weft::provider {
namespace {

static_assert(int{FI_WEFT_LEASE_LOST} == WEFT_EVENT_LEASE_LOST &&
              int{FI_WEFT_PEER_GONE} == WEFT_EVENT_PEER_GONE &&
              int{FI_WEFT_PATH_CHANGED} == WEFT_EVENT_PATH_CHANGED &&
              int{FI_WEFT_POOL_DEGRADED} == WEFT_EVENT_POOL_DEGRADED &&
              int{FI_WEFT_MOVED} == WEFT_EVENT_MOVED && int{FI_WEFT_COPY_LOST} == WEFT_EVENT_COPY_LOST &&
              int{FI_WEFT_COPY_REBUILT} == WEFT_EVENT_COPY_REBUILT);

// Looking for the runtime's events takes a lock.
constexpr unsigned rounds_per_event_look = 64;

constinit fi_ops_domain domain_calls{
    .size = sizeof(fi_ops_domain),
    .av_open =
        [](fid_domain* domain, fi_av_attr* attributes, fid_av** vector, void* context) {
          if (attributes->name != nullptr || attributes->rx_ctx_bits != 0 ||
              (attributes->flags & ~FI_SYMMETRIC) != 0)
            return -FI_ENOSYS;
          if (attributes->type == FI_AV_UNSPEC) attributes->type = FI_AV_TABLE;
          return open_object<AddressVector>(vector, Domain::of(domain), context);
        },
    .cq_open =
        [](fid_domain* domain, fi_cq_attr* attributes, fid_cq** queue, void* context) {
          if (!Waitable::offers(attributes->wait_obj) || attributes->format > FI_CQ_FORMAT_TAGGED)
            return -FI_ENOSYS;
          if (attributes->format == FI_CQ_FORMAT_UNSPEC) attributes->format = FI_CQ_FORMAT_CONTEXT;
          return open_object<CompletionQueue>(queue, Domain::of(domain), *attributes, context);
        },
    .endpoint =
        [](fid_domain* domain, fi_info* info, fid_ep** endpoint, void* context) {
          return open_object<Endpoint>(endpoint, Domain::of(domain), *info, context);
        },
    .scalable_ep = unsupported,
    .cntr_open =
        [](fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** counter, void* context) {
          if (!Waitable::offers(attributes->wait_obj) || attributes->events != FI_CNTR_EVENTS_COMP)
            return -FI_ENOSYS;
          return open_object<Counter>(counter, Domain::of(domain), *attributes, context);
        },
    .poll_open = unsupported,
    .stx_ctx = unsupported,
    .srx_ctx = unsupported,
    .query_atomic = query_atomic,
    .query_collective = query_collective,
    .endpoint2 = unsupported};

// A job needs the service only if its rings are to lie in a pool, and the host's own pools are weftd's.
base::Config load_settings() {
  base::Config config = base::load_config();
  base::set_log_level(config.log_level);
  if (config.provider.pool.empty()) {
    config.service.clear();
    config.pools.clear();
  } else if (config.service.empty()) {
    base::fail(Errc::bad_configuration,
               "provider.pool names a pool, but no service is set; set WEFT_SERVICE");
  }
  return config;
}

}  // namespace

Domain::Domain(Fabric& fabric, const fi_info& info, void* context)
    : Object(FI_CLASS_DOMAIN, context),
      threaded_(info.domain_attr == nullptr || info.domain_attr->threading != FI_THREAD_DOMAIN),
      fabric_(fabric),
      config_(load_settings()) {
  ops = &domain_calls;
  mr = &registration_calls;
}

Domain::~Domain() {
  for (const Use<EventQueue>& queue : readers_) queue->forget(*this);
  for (Waitable* waitable : waitables_) {
    for (const int fd : watched_) waitable->unwatch(fd);
  }
}

int Domain::bind(::fid& other, std::uint64_t flags) {
  // Nothing that a domain does completes later.
  return EventQueue::checked(&other) == nullptr ? -FI_EINVAL : flags != 0 ? -FI_EBADFLAGS : 0;
}

int Domain::open_ops(const char* name, void** table) {
  if (name == nullptr || std::string_view(name) != FI_WEFT_OPS) return -FI_ENOSYS;
  *table = &extension_calls;
  return 0;
}

int Domain::bind_events(EventQueue& queue) {
  if (const Lock lock(*this); events_ || !endpoints_.empty()) return -FI_EOPBADSTATE;
  share_with(queue);
  const Lock lock(*this);
  events_ = Use(queue);
  if (runtime_) watch(runtime_->events().fd());
  return 0;
}

void Domain::share_with(EventQueue& queue) {
  if (!threaded_) threaded_ = true;
  if (!queue.advance_too(*this)) return;
  const Lock lock(*this);
  readers_.emplace_back(queue);
  add(queue);
}

const std::shared_ptr<runtime::Runtime>& Domain::runtime() {
  if (!runtime_) {
    runtime_ = runtime::Runtime::open(config_);
    if (events_) watch(runtime_->events().fd());
  }
  return runtime_;
}

bool Domain::progress() {
  bool worked = false;
  for (Endpoint* endpoint : endpoints_) worked |= endpoint->progress();
  if (events_ && --rounds_to_events_ == 0) [[unlikely]]
    worked |= forward_events();
  if (worked) stir();
  return worked;
}

bool Domain::forward_events() {
  rounds_to_events_ = rounds_per_event_look;
  bool any = false;
  while (const std::optional<weft_event> event = runtime_ ? runtime_->events().next(0) : std::nullopt) {
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    for (const AddressVector* vector : vectors)
      address = std::min(address, vector->address_of_region(event->region_id));
    post_event(event->kind, address, event->text);
    any = true;
  }
  return any;
}

void Domain::post_event(std::uint32_t kind, fi_addr_t address, std::string_view text) {
  if (!events_) return;
  fi_weft_event event{.fid = &fid, .addr = address, .kind = kind};
  text.copy(event.text, sizeof event.text - 1);
  events_->post(FI_WEFT_EVENT, std::as_bytes(std::span(&event, 1)));
}

bool Domain::may_sleep() {
  bool idle = !(events_ && forward_events());
  for (Endpoint* endpoint : endpoints_) idle &= endpoint->may_sleep();
  if (!idle) stir();
  has_sleepers_ |= idle;
  return idle;
}

void Domain::wake_all() noexcept {
  has_sleepers_ = false;
  for (Waitable* waitable : waitables_) waitable->wake();
}

void Domain::add(Endpoint& endpoint) { endpoints_.push_back(&endpoint); }
void Domain::remove(Endpoint& endpoint) noexcept { std::erase(endpoints_, &endpoint); }

void Domain::add(Waitable& waitable) {
  for (const int fd : watched_) waitable.watch(fd);
  waitables_.push_back(&waitable);
}

void Domain::remove(Waitable& waitable) noexcept { std::erase(waitables_, &waitable); }

void Domain::watch(int fd) {
  if (std::ranges::count(watched_, fd) != 0) return;
  for (Waitable* waitable : waitables_) waitable->watch(fd);
  watched_.push_back(fd);
}

void Domain::unwatch(int fd) noexcept {
  for (Waitable* waitable : waitables_) waitable->unwatch(fd);
  std::erase(watched_, fd);
}

bool Domain::is_waitable() const noexcept {
  return std::ranges::any_of(waitables_, [](const Waitable* waitable) { return waitable->has_descriptor(); });
}

}  // namespace weft::provider
